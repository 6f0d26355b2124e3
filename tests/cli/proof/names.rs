//! Names that must keep their meaning: a task's ID, the store, the default branch, our folders, and a clone itself.

use serde_json::{Value, json};

use super::doctor::{doctor, levels};
use crate::support::{Dir, Transport, World, graph};
use crate::task::{plain, start};

/// The command that the first finding of `check` at `level` gives, between backticks.
fn fix(report: &Value, check: &str, level: &str) -> Vec<String> {
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding =
        findings.find(|it| it["check"] == check && it["level"] == level).unwrap_or_else(|| panic!("{report:#}"));
    finding["fix"].as_str().unwrap().split('`').nth(1).unwrap().split(' ').skip(1).map(str::to_owned).collect()
}

fn run_git(place: &Dir, words: &[String]) {
    place.git(&words.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn doctor_names_a_branch_that_blocks_ours_and_its_fix_works() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    for branch in ["claims", "task", "delivery", "integration", "delivery/journal/old"] {
        app.git(&["push", "-q", "origin", &format!("main:refs/heads/{branch}")]);
        let report = app.run(&["--json", "doctor"]).json();
        run_git(&app, &fix(&report, "branches", "error"));
        assert_eq!(levels(&doctor(&app, 0), "branches"), ["ok"], "{branch}");
        app.git(&["push", "-q", "origin", &format!(":old-{branch}")]);
    }
    app.git(&["branch", "task"]);
    run_git(&app, &fix(&doctor(&app, 1), "branches", "error"));
    start(&app, &["A"]);
}

#[test]
fn doctor_notices_that_the_default_branch_has_changed() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.json(&["init"]);
    app.git(&["push", "-q", "origin", "main:trunk"]);
    assert!(!levels(&doctor(&app, 0), "remote").contains(&"warning".to_owned()));
    world.store().git(&["symbolic-ref", "HEAD", "refs/heads/trunk"]);
    run_git(&app, &fix(&doctor(&app, 0), "remote", "warning"));
    assert_eq!(app.git(&["config", "delivery.branch"]), "trunk");
    assert!(!levels(&doctor(&app, 0), "remote").contains(&"warning".to_owned()));
}

#[test]
fn a_remote_that_is_added_later_becomes_the_store_so_that_a_fork_cannot_claim() {
    let world = World::new();
    let app = world.repo("app");
    app.json(&["init", "--push"]);
    app.json(&["add", "One", "--id", "A", "--push"]);
    app.git(&["remote", "add", "origin", &world.bare("origin", Transport::Daemon)]);
    app.git(&["push", "-qu", "origin", "main"]);
    run_git(&app, &fix(&doctor(&app, 0), "remote", "warning"));
    assert_eq!(levels(&doctor(&app, 0), "remote"), ["ok"]);

    let fork = world.peer(&app, "fork");
    fork.git(&["remote", "set-url", "origin", &world.bare("fork", Transport::Daemon)]);
    fork.git(&["push", "-q", "origin", "main"]);
    fork.run(&["claim", "A", "--worker", "bob"]).code(2).says("fork");
}

#[test]
fn init_push_publishes_the_tasks_that_were_added_before_it() {
    for transport in [Transport::Embedded, Transport::Path] {
        let world = World::new();
        let app = world.repo("app");
        if transport == Transport::Path {
            app.git(&["remote", "add", "origin", &world.bare("origin", transport)]);
            app.git(&["push", "-qu", "origin", "main"]);
        }
        app.json(&["init"]);
        app.json(&["add", "One", "--id", "A"]);
        app.json(&["add", "Old", "--id", "B"]);
        app.json(&["ledger", "record", "B", "--status", "inherited"]);
        app.json(&["init", "--push"]);
        assert_eq!(crate::task::ready(&app, &[]), ["A"]);
        assert_eq!(app.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn the_id_of_a_removed_task_is_never_used_again() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["T1", "T2", "T3"]);
    app.json(&["claim", "T2", "--worker", "alice"]);
    app.write_json(".delivery/graph.json", &graph(&["T1"])).publish("Drop two tasks");
    app.run(&["add", "Again", "--id", "t2"]).code(1).says("taken");
    app.run(&["edit", "T1", "--id", "T2"]).code(1).says("taken");
    assert_eq!(app.json(&["add", "New"])["id"], json!("T4"));
    app.git(&["checkout", "-q", "."]);
    assert_eq!(app.json(&["add", "New", "--push"])["id"], json!("T4"));
}

#[test]
fn a_pushed_task_does_not_get_the_id_of_one_that_is_only_in_this_checkout() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["T1"]);
    assert_eq!(app.json(&["add", "Here"])["id"], json!("T2"));
    assert_eq!(app.json(&["add", "There", "--push"])["id"], json!("T3"));
}

#[test]
fn what_people_have_said_of_an_unclaimed_task_is_neither_lost_nor_inherited() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["T1", "T2", "T3"]);
    app.json(&["answer", "T2", "Leave the old table alone"]);
    app.json(&["groom", "T3", "blocked", "--reason", "No licence yet"]);
    for id in ["T2", "T3"] {
        app.run(&["edit", id, "--id", "NEW"]).code(2).says("lose what people have said");
    }
    // The file grows, so its history shows no removal.
    let longer = json!({"tasks": [{"id": "T1", "title": "Kept", "outcome": "Much more to say. ".repeat(50)}]});
    app.write_json(".delivery/graph.json", &longer).publish("Drop two tasks");
    app.run(&["add", "Again", "--id", "t2"]).code(1).says("taken");
    assert_eq!(app.json(&["add", "New"])["id"], json!("T4"));
    app.write("tasks.csv", "id,title\nT3,Another\n");
    assert_eq!(app.json(&["import", "tasks.csv"])["added"], json!(["T3-2"]));
}

#[cfg(unix)]
#[test]
fn a_copy_of_a_clone_does_not_hold_its_claims_but_a_moved_clone_does() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]).worker("alice");
    app.json(&["next", "--claim"]);
    assert!(app.command("cp").args(["-a", ".", "../copy"]).status().unwrap().success());
    let copy = app.cd("../copy");
    assert_eq!(copy.json(&["renew", "--all"])["renewed"], json!([]));
    copy.run(&["next", "--claim"]).code(2).says("copy");

    std::fs::rename(&app.path, world.path().join("moved")).unwrap();
    assert_eq!(world.folder("moved").worker("alice").json(&["next", "--claim"])["epoch"], 1);
}
