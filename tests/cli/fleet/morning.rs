//! What a person finds, and can do, after a fleet has stalled or was killed.

use super::*;
use crate::task::repositories::three;

/// Leaves a draft and waits for ever the first time. Later it adds a line, which is `blue` if its prompt says so.
pub(super) const SLOW_AT_FIRST: &str =
    "if [ $N = 1 ]; then echo draft >> A.txt; echo $$ > $HOME/new; mv $HOME/new $HOME/pid
    until [ -e $HOME/go ]; do sleep 0.05; done; else grep -om1 blue $HOME/A.$R.$N >> A.txt || echo final >> A.txt; fi";

/// A project whose fleet was killed while the builder of A is at work, and that builder.
fn killed(world: &World) -> (Dir, String) {
    let (app, agent) = (plain(world, Transport::Path, &["A"]), agent(world, SLOW_AT_FIRST, APPROVE));
    kill_at_work(world, &app, &agent);
    (app, agent)
}

/// Starts a fleet, and kills it once an agent has written `$HOME/pid`.
pub(super) fn kill_at_work(world: &World, app: &Dir, agent: &str) {
    let mut running = spawn(app, &[], agent);
    wait_until("the agent is at work", || world.folder("home").exists("pid"));
    assert_eq!(concerns(app), [""; 0]);
    running.kill().unwrap();
    running.wait().unwrap();
}

pub(super) fn concerns(place: &Dir) -> Vec<String> {
    let rows = place.json(&["status"])["needsAttention"].take();
    let words = |row: &Value| format!("{}: {}", row["kind"].as_str().unwrap(), row["hint"].as_str().unwrap());
    rows.as_array().unwrap().iter().map(words).collect()
}

#[test]
fn status_says_that_a_fleet_was_killed_and_its_command_finishes_the_work() {
    let world = World::new();
    let (app, agent) = killed(&world);
    assert_eq!(concerns(&app), ["fleet-stopped: git delivery fleet --run r --jobs 2 -- AGENT"]);
    // Another clone cannot know.
    assert_eq!(concerns(&world.peer(&app, "other")), [""; 0]);
    world.folder("home").write("go", "");
    fleet(&app, &[], &agent).code(0);
    assert_eq!(concerns(&app), ["promotion: git delivery run promote r"]);
}

#[test]
fn words_for_a_killed_fleets_task_reach_a_builder_that_has_the_work_so_far() {
    for command in [&["answer", "A", "Use blue"][..], &["retry", "A", "--note", "Use blue"]] {
        for has_ended in [false, true] {
            let world = World::new();
            let (app, agent) = killed(&world);
            if has_ended {
                world.folder("home").write("go", "");
                wait_until("the agent has ended", || !is_running(&world, "pid"));
            }
            app.json(command);
            fleet(&app, &[], &agent).code(0).never_says("not retired");
            assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), "draft\nblue", "{command:?} {has_ended}");
            assert!(!is_running(&world, "pid"));
        }
    }
}

#[test]
fn the_next_fleet_takes_up_what_a_killed_one_held_in_a_run_that_is_over() {
    for ending in ["abort", "promote"] {
        let world = World::new();
        let (app, agent) = killed(&world);
        app.json(&["run", ending, "r"]);
        assert_eq!(concerns(&app), ["fleet-stopped: git delivery fleet"]);
        app.run(&["fleet", "--run", "next", "--", &agent]).code(0).never_says("stay in");
        assert_eq!(world.store().git(&["show", "integration/next:A.txt"]), "draft\nfinal", "{ending}");
        assert!(!is_running(&world, "pid"));
    }
}

#[test]
fn status_says_in_any_clone_that_the_base_is_red_until_it_is_synced() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"verify": "test -e mended"}));
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(2);
    let other = world.peer(&app, "other");
    assert_eq!(concerns(&other), ["stalled: git delivery run sync r"]);
    other.write("mended", "").publish("Mend it");
    other.run(&["merge", "A"]).code(2).says("`git delivery run sync r`");
    other.json(&["run", "sync", "r"]);
    assert_eq!(concerns(&other), [""; 0]);
    other.json(&["merge", "A"]);
}

#[test]
fn a_sync_of_a_separate_repository_ends_its_red_stall() {
    let world = World::new();
    let (plan, app) = three(&world, Transport::Path);
    plan.write_json(".delivery/policy.json", &json!({"design": "../design", "verify": "test -e mended"}))
        .publish("Check the work");
    fleet(&plan, &[], &agent(&world, WORK, APPROVE)).code(2);
    assert_eq!(concerns(&plan), ["stalled: git delivery run sync r"]);
    app.write("mended", "").publish("Mend it");
    plan.json(&["run", "sync", "r"]);
    assert_eq!(concerns(&plan), [""; 0]);
}

#[test]
fn the_next_fleet_ends_a_killed_ones_agent_whose_task_was_cancelled() {
    let world = World::new();
    let (app, agent) = killed(&world);
    app.json(&["cancel", "A", "--reason", "Not needed"]);
    fleet(&app, &[], &agent);
    assert!(!is_running(&world, "pid"));
}

#[test]
fn only_a_killed_agents_own_changes_leave_an_aborted_run() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["B", "A:B"]);
    let builder = format!("if [ $T = B ]; then [ $N = 1 ] && touch unwanted; {WORK}; else {SLOW_AT_FIRST}; fi");
    let agent = agent(&world, &builder, APPROVE);
    kill_at_work(&world, &app, &agent);
    app.json(&["run", "abort", "r"]);
    app.run(&["fleet", "--run", "next", "--", &agent]).code(0);
    assert_eq!(world.store().git(&["show", "integration/next:A.txt"]), "draft\nfinal");
    assert_eq!(world.store().git(&["ls-tree", "integration/next", "unwanted"]), "");
}
