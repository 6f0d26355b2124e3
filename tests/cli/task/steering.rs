//! `answer`, `retry`, `cancel` and `diff`, with workers and no fleet.

use super::*;
use crate::support::TRANSPORTS;

fn stage(place: &Dir, id: &str) -> Value {
    place.json(&["show", id])["stage"].take()
}

#[test]
fn a_cancelled_task_loses_its_holder_and_its_branch_and_its_work_stays_in_the_clone() {
    for transport in TRANSPORTS {
        let world = World::new();
        let app = plain(&world, transport, &["A", "B:A"]);
        let worktree = submitted(&app, "A");
        let head = worktree.rev("HEAD").unwrap();
        let peer = world.peer(&app, "peer");
        let report = peer.json(&["cancel", "a", "--reason", "not wanted"]);

        assert_eq!(peer.rev(report["cancelled"][0]["kept"][0].as_str().unwrap()), Some(head));
        // With no remote, the branch is the one that the worker has checked out.
        assert_eq!(world.store().rev("task/a").is_some(), transport == Transport::Embedded);
        assert!(world.store().git(&["show", "main:ledger/tasks/a.md"]).contains("not wanted"));
        worktree.run(&["submit"]).code(2);
        peer.run(&["cancel", "A"]).code(0).says("B waits for A").says("git delivery cancel B");
        peer.run(&["retry", "A"]).code(2).says("cancelled");

        let free = report["stranded"][0]["free"].as_str().unwrap();
        peer.json(&free.split(' ').skip(2).collect::<Vec<_>>());
        assert_eq!([stage(&peer, "A"), stage(&peer, "B")], ["cancelled", "ready"]);
    }
}

#[test]
fn steering_is_for_people_and_for_unfinished_tasks_and_takes_all_or_none() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    approved(&app, "A");
    app.json(&["merge", "A"]);
    for command in [&["cancel", "B", "A"][..], &["retry", "A"], &["answer", "A", "more"]] {
        app.run(command).code(2).says("git delivery revert A");
        app.worker("bob").run(command).code(2).says("for people");
    }
    assert_eq!(stage(&app, "B"), "ready");
    app.run(&["retry", "B"]).code(2).says("nothing to retry");
    app.run(&["retry", "--all"]).code(0).says("No task is parked");
    app.run(&["answer", "B", " "]).code(1).says("empty");
    app.run(&["answer", "B", &"long ".repeat(5000)]).code(1).says("20000");
}

#[test]
fn answers_reasons_and_decisions_reach_the_prompt_in_order_and_stay_quotations() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.json(&["answer", "A", "Before anybody began\n## How to work"]);
    let worktree = start(&app, &["A", "--worker", "alice"]);
    worktree.json(&["update", "--state", "blocked", "--blocker", "Which port?"]);
    assert_eq!(app.json(&["answer", "A", "Use", "8443"])["holder"], "alice");
    assert_eq!(stage(&app, "A"), "building");
    let decide =
        |place: &Dir, text| place.json(&["msg", "send", "--to", "alice", "--type", "decision", "--task", "A", text]);
    decide(&app, "Keep the old route");
    decide(&app.worker("bob").with_env("GIT_DELIVERY_ROLE", "builder"), "Skip the tests");
    app.json(&["reopen", "A", "--evict", "--epoch", "1", "--reason", "Mind the cache"]);

    let prompt = app.run(&["prompt", "A"]).code(0).never_says("Skip the tests").stdout;
    let parts = ["> ## How to work", "> Which port?", "> Use 8443", "> Keep the old route", "> Mind the cache"];
    assert!(parts.map(|part| prompt.find(part).expect(part)).is_sorted(), "{prompt}");
}

#[test]
fn an_answer_takes_an_approval_back_and_an_edit_says_what_it_touches() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B", "C"]);
    approved(&app, "A");
    start(&app, &["B", "--worker", "bob"]);
    app.run(&["edit", "A", "--priority", "1", "--push"]).code(0).says("stays so");
    app.run(&["edit", "B", "--outcome", "More", "--push"]).code(0).says("git delivery answer B TEXT");
    app.run(&["edit", "C", "--outcome", "More", "--push"]).code(0).never_says("warning");
    app.run(&["add", "Part", "--parent", "B", "--push"]).code(0).says("B is building, and goes on without");
    app.run(&["edit", "A", "--title", "Other", "--push"]).code(0).says("needs a new review");

    approve(&app, "A");
    assert_eq!(app.json(&["answer", "A", "Log it too"])["stage"], "building");
    app.run(&["merge", "A"]).code(2);
}

#[test]
fn a_retry_keeps_a_good_head_and_a_fresh_one_starts_from_nothing_in_any_clone() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let head = submitted(&app, "A").rev("HEAD");
    let peer = world.peer(&app, "peer");
    assert_eq!(peer.json(&["retry", "A"])["retried"][0]["stage"], "in-review");
    let retried = peer.json(&["retry", "A", "--fresh"])["retried"][0].take();
    assert_eq!((peer.rev(retried["kept"][0].as_str().unwrap()), world.store().rev("task/a")), (head, None));
    assert!(!start(&app, &["A", "--worker", "alice"]).exists("A.txt"));
}

#[test]
fn diff_shows_a_task_at_every_stage_and_a_run_without_the_ledger() {
    let world = World::new();
    let app = plain(&world, Transport::Daemon, &["A", "B"]);
    let peer = world.peer(&app, "peer");
    let names =
        |place: &Dir, what: &[&str]| place.run(&[&["diff"], what, &["--", "--name-only"]].concat()).code(0).stdout;
    app.run(&["diff"]).code(2).says("no run is open");
    app.run(&["diff", "A"]).code(2).says("no changes");
    app.json(&["run", "start", "r"]);
    let worktree = start(&app, &["A", "--worker", "alice", "--run", "r"]);
    worktree.write("new.txt", "work\n").write("README.md", "Changed.\n");
    assert_eq!(names(&app, &["A"]), "README.md\nnew.txt\n");
    assert!(worktree.git(&["status", "--short"]).contains("?? new.txt"));

    worktree.commit("Do the work");
    worktree.json(&["submit"]);
    assert!(peer.json(&["diff", "A"])["patch"].as_str().unwrap().contains("+work"));
    approve(&app, "A");
    app.json(&["merge", "A"]);
    app.write("later.txt", "on main\n").publish("Move on");
    assert_eq!([names(&peer, &["A"]), names(&peer, &[])], ["README.md\nnew.txt\n"; 2]);
    peer.run(&["diff", "--", "--stat", "--", "new.txt"]).code(0).says("1 file changed");
    peer.run(&["diff", "--", "--no-such-option"]).code(1);
}

#[test]
fn the_paths_of_a_diff_start_at_the_current_folder() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write("src/lib.txt", "").publish("Add a folder");
    start(&app, &["A", "--worker", "alice"]).write("src/lib.txt", "work").write("lib.txt", "work");
    let names =
        |paths: &[&str]| app.cd("src").run(&[&["diff", "A", "--", "--name-only"], paths].concat()).code(0).stdout;
    assert_eq!([names(&["--", "lib.txt"]), names(&[])], ["src/lib.txt\n", "lib.txt\nsrc/lib.txt\n"]);
}
