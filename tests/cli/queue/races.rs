//! Many real processes at once.

use std::sync::Barrier;

use super::*;

/// Runs `work` for each of `places` at the same moment, and gathers what they give.
fn together(places: &[Dir], work: impl Fn(usize, &Dir) -> Vec<String> + Sync) -> Vec<String> {
    let (barrier, work) = (&Barrier::new(places.len()), &work);
    let mut all: Vec<String> = std::thread::scope(|scope| {
        let spawn = |(at, place)| {
            scope.spawn(move || {
                barrier.wait();
                work(at, place)
            })
        };
        let threads: Vec<_> = places.iter().enumerate().map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    all.sort();
    all
}

/// The benchmark does this with 32 workers and 200 tasks, and counts the pushes, which depend on timing.
#[test]
fn looping_workers_take_every_task_exactly_once() {
    let ids: Vec<String> = (0..40).map(|n| format!("T{n:03}")).collect();
    let (world, app) = project_on(Transport::Daemon, ids.iter().map(|id| json!({ "id": id })).collect());
    let clones: Vec<Dir> = (0..8).map(|n| world.peer(&app, &format!("clone-{n}"))).collect();
    let taken = together(&clones, |at, clone| {
        let claims = (0..).map(|round| ok(clone, &format!("next --claim --worker w{at}-{round}")));
        claims.take_while(|next| next["action"] != "clear").map(|next| pick(&next, "task epoch")).collect()
    });
    assert_eq!(taken, ids.iter().map(|id| format!("{id} 1")).collect::<Vec<_>>());
}

#[test]
fn sixteen_senders_lose_no_message_and_racing_readers_get_each_once() {
    let (world, app) = project_on(Transport::Daemon, tasks(&["A"]));
    let clones: Vec<Dir> = (0..16).map(|n| world.peer(&app, &format!("clone-{n}"))).collect();
    let sent = together(&clones, |_, clone| vec![pick(&ok(clone, "msg send --worker twin --to lead same"), "id")]);
    let read = together(&clones[..4], |_, clone| {
        let batches =
            std::iter::repeat_with(|| each(&ok(clone, "msg check --worker lead --count 3")["messages"], "id"));
        batches.take_while(|batch| !batch.is_empty()).flatten().collect()
    });
    assert_eq!((read.len(), &read), (16, &sent));
}

#[cfg(unix)]
#[test]
fn the_loser_of_a_race_takes_another_urgent_task_by_itself() {
    let (world, app) =
        project(json!([{"id": "A", "priority": 0}, {"id": "B", "priority": 1}, {"id": "C"}, {"id": "D"}]));
    let rival = world.peer(&app, "rival");
    let once = format!(
        "[ -e raced ] && exit 0\ntouch raced\ncd '{}' && env -i PATH=\"$PATH\" HOME=\"$HOME\" git delivery claim A --worker rival",
        rival.path.display()
    );
    world.store().script("hooks/pre-receive", &once);
    assert_eq!(pick(&ok(&app, "next --claim --worker alice"), "action task"), "claim-ready-issue B");
    assert_eq!(ok(&app, "show A")["record"]["claimant"], "rival");
    assert_eq!(ok(&app, "next --claim --worker bob")["task"], "C");
}
