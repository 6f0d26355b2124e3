//! How a fleet lands its work: in trains, with conflicts in turn, and blaming only the guilty.

use std::time::Duration;

use serde_json::json;

use super::{APPROVE, WORK, agent, calls, fleet, landed, spawn};
use crate::support::{Outcome, Transport, World};
use crate::task::{project, wait_until};

fn lines(world: &World, file: &str) -> usize {
    world.folder("home").read(file).lines().count()
}

#[test]
fn tasks_that_are_approved_during_a_check_share_the_next_one() {
    let world = World::new();
    let ids = ["A", "B", "C", "D", "E", "F"];
    // The first check lasts until every approval is on the record.
    let verify = "echo >> $HOME/checks; until [ -e $HOME/go ]; do sleep 0.05; done";
    let app = project(&world, Transport::Path, &ids, &json!({ "verify": verify }));
    let running = spawn(&app, &["--jobs", "6"], &agent(&world, WORK, APPROVE));
    wait_until("all are approved", || ids.iter().all(|id| app.json(&["show", id])["stage"] == "approved"));
    world.folder("home").write("go", "");
    Outcome::wait(running).code(0);
    assert!(ids.iter().all(|id| landed(&world, id) == 1));
    assert!(lines(&world, "checks") <= 3, "{} checks", lines(&world, "checks"));
}

#[test]
fn conflicts_in_one_file_cost_one_fix_each_and_the_reviewer_reads_only_the_resolution() {
    let world = World::new();
    let ids = ["A", "B", "C", "D", "E"];
    let app = project(&world, Transport::Path, &ids, &json!({ "verify": "true" }));
    let builder = r#"if [ $R = fixer ]; then grep -v '^[<=>]\{7\}' README.md > new; mv new README.md; exit; fi
        echo "line of $T" >> README.md; echo "own work" > $T.txt
        until [ $(grep -c builder $HOME/calls) = 5 ]; do sleep 0.05; done"#;
    fleet(&app, &["--jobs", "5"], &agent(&world, builder, APPROVE)).code(0);
    assert_eq!(world.store().git(&["show", "integration/r:README.md"]).matches("line of").count(), 5);
    assert_eq!((calls(&world, "fixer"), calls(&world, "reviewer")), (4, 9));
    let home = world.folder("home");
    for id in ids.iter().filter(|id| home.exists(&format!("{id}.reviewer.2"))) {
        let prompt = home.read(&format!("{id}.reviewer.2"));
        assert!(prompt.contains("-<<<<<<<") && !prompt.contains("own work"), "{prompt}");
    }
}

#[test]
fn a_red_base_stops_new_work_and_blames_nobody() {
    let world = World::new();
    let verify = "until [ $(grep -c . $HOME/calls) -ge 3 ]; do sleep 0.05; done; test -e mended";
    let app = project(&world, Transport::Path, &["A", "B", "C:B", "MEND"], &json!({ "verify": verify }));
    let agent = agent(&world, &format!("[ $T = MEND ] && touch mended; {WORK}"), APPROVE);
    fleet(&app, &["--task", "A,B,C"], &agent).code(2).says("itself is red").never_says("Parked");
    assert_eq!((calls(&world, "builder"), calls(&world, "fixer")), (2, 0));
    let left = app.json(&["show", "A"]);
    assert_eq!((&left["stage"], &left["availability"]), (&json!("approved"), &json!("released")));

    // A fleet starts new work until it has seen the base fail, and what waits lands once that is mended.
    fleet(&app, &[], &agent).code(0);
    assert_eq!((calls(&world, "builder"), calls(&world, "fixer")), (4, 0));
}

#[test]
fn a_red_base_that_passes_again_without_moving_is_built_on() {
    let world = World::new();
    // The task and the base each fail twice.
    let verify = "echo >> $HOME/checks; test $(wc -l < $HOME/checks) -gt 4";
    let app = project(&world, Transport::Path, &["A", "B:A"], &json!({ "verify": verify }));
    fleet(&app, &["--wait", "1m"], &agent(&world, WORK, APPROVE)).code(0).says("itself is red");
    assert_eq!((landed(&world, "B"), calls(&world, "fixer")), (1, 0));
}

#[test]
fn a_flaky_check_is_reported_and_costs_no_fix() {
    let world = World::new();
    let verify = "test ! -e A.txt || ! mkdir $HOME/failed-once";
    let app = project(&world, Transport::Path, &["A"], &json!({ "verify": verify }));
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0).says("flaky");
    assert_eq!(calls(&world, "fixer"), 0);
}

#[test]
fn content_that_the_host_rejects_parks_that_task_alone() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B", "C"], &json!({}));
    let hook = "while read old new ref; do git cat-file -e $new:B.txt 2>/dev/null && exit 1; done; exit 0";
    world.store().script("hooks/pre-receive", hook);
    fleet(&app, &["--jobs", "3"], &agent(&world, WORK, APPROVE)).code(2).says("rejected");
    assert_eq!(app.json(&["show", "B"])["stage"], "parked");
    assert_eq!(["A", "B", "C"].map(|id| landed(&world, id)), [1, 0, 1]);
}

#[test]
fn an_exclusive_resource_stays_leased_through_its_tasks_check() {
    let world = World::new();
    let verify = format!(
        "git -C {} show leases/res-staging:claim.json >> $HOME/leases",
        world.path().join("origin.git").display()
    );
    let app = project(&world, Transport::Path, &[], &json!({ "verify": verify }));
    let task = json!({ "id": "A", "title": "A", "shared": [{ "resource": "RES-staging", "mode": "exclusive" }] });
    app.write_json(".delivery/graph.json", &json!({ "sharedResources": [{ "id": "RES-staging" }], "tasks": [task] }));
    app.publish("Share a resource");
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
    assert!(world.folder("home").read("leases").contains(r#""state": "claimed""#));
    assert_eq!(app.json(&["show", "RES-staging"])["availability"], "released");
}

#[test]
fn a_merge_that_a_rival_held_up_is_tried_again() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({ "verify": "true" }));
    app.json(&["claim", "integration:App", "--worker", "rival"]);
    let running = spawn(&app, &["--wait", "1m"], &agent(&world, WORK, APPROVE));
    wait_until("the fleet has stepped back", || app.json(&["show", "A"])["availability"] == "released");
    app.json(&["release", "integration:App", "--worker", "rival", "--epoch", "1", "--note", "done"]);
    Outcome::wait(running).code(0).says("it has to wait");
    assert_eq!((landed(&world, "A"), calls(&world, "A ")), (1, 2));
}

#[test]
fn a_merge_that_keeps_losing_its_resource_is_tried_as_soon_as_that_is_free() {
    let world = World::new();
    let task = |id| json!({ "id": id, "title": id, "shared": [{ "resource": "RES-db", "mode": "exclusive" }] });
    let graph = json!({ "sharedResources": [{ "id": "RES-db" }], "tasks": [task("A"), { "id": "B", "title": "B" }, task("C")] });
    let files = [("graph.json", &graph), ("policy.json", &json!({ "verify": "true" }))];
    let (app, home) = (world.project_with(Transport::Path, &files), world.folder("home"));
    let agent = agent(&world, &format!("[ $T = B ] && until [ -e $HOME/go ]; do sleep 0.05; done; {WORK}"), APPROVE);
    fleet(&app, &["--task", "A", "--no-merge"], &agent).code(2);

    // Each push that would lease the resource waits at the host until the test lets it through.
    let hold_up = "grep -q res-db && [ -z \"$RIVAL\" ] || exit 0
        touch $HOME/pushing; while [ -e $HOME/pushing ]; do sleep 0.05; done";
    world.store().script("hooks/pre-receive", hold_up);
    let rival = world.peer(&app, "peer").worker("rival").with_env("RIVAL", "1");
    rival.json(&["claim", "C"]);
    let running = spawn(&app, &["--task", "A", "--task", "B"], &agent);
    for epoch in ["2", "3"] {
        wait_until("the fleet is about to lease the resource", || home.exists("pushing"));
        rival.json(&["claim", "RES-db", "--task", "C"]);
        std::fs::remove_file(home.path.join("pushing")).unwrap();
        std::thread::sleep(Duration::from_millis(1500));
        if epoch == "3" {
            world.store().script("hooks/pre-receive", "exit 0");
        }
        rival.json(&["release", "RES-db", "--epoch", epoch, "--note", "done"]);
    }
    // The fleet ends with B, unless A is under way by then.
    home.write("go", "");
    Outcome::wait(running).code(0).says("it has to wait");
    assert_eq!((landed(&world, "A"), calls(&world, "A ")), (1, 2));
}

#[test]
fn a_fleet_in_a_copy_of_the_clone_leaves_the_originals_claims_alone() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B"], &json!({}));
    let agent = agent(&world, &format!("[ $T = B ] && until [ -e $HOME/go ]; do sleep 0.05; done; {WORK}"), APPROVE);
    fleet(&app, &["--task", "A"], &agent).code(0);
    assert!(app.command("cp").args(["-a", ".", "../copy"]).status().unwrap().success());
    let original = spawn(&app, &[], &agent);
    wait_until("B is being built", || calls(&world, "B builder") == 1);
    fleet(&world.folder("copy"), &["--wait", "0s"], &agent).code(2);
    world.folder("home").write("go", "");
    Outcome::wait(original).code(0);
    assert_eq!(calls(&world, "B builder"), 1);
}

#[test]
fn a_fleet_that_is_stopped_during_setup_ends_and_lets_go() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({ "setup": "echo >> $HOME/setups; sleep 60" }));
    let running = spawn(&app, &[], &agent(&world, WORK, APPROVE));
    wait_until("setup has begun", || world.folder("home").exists("setups"));
    super::signal(&world, "TERM", running.id());
    Outcome::wait(running).code(2);
    assert_eq!((lines(&world, "setups"), app.json(&["show", "A"])["availability"].as_str()), (1, Some("released")));
}
