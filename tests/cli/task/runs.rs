//! Runs on an integration base.

use super::*;
use crate::support::TRANSPORTS;

fn in_run(app: &Dir) -> Dir {
    app.with_env("GIT_DELIVERY_RUN", "spring")
}

#[test]
fn nothing_of_a_run_counts_outside_it_until_a_person_promotes_it() {
    for transport in TRANSPORTS {
        let world = World::new();
        let app = project(&world, transport, &["A", "B:A", "C"], &json!({"verify": "test -e A.txt"}));
        let before = world.store().rev("main");
        app.json(&["run", "start", "spring", "--task", "A", "B"]);
        in_run(&app).run(&["start", "C"]).code(2).says("outside the scope");
        approved(&in_run(&app), "A");
        assert_eq!(app.json(&["merge", "A"])["target"], "integration/spring");
        assert_eq!(world.store().rev("main"), before);
        assert_eq!((ready(&app, &["--run", "spring"]), ready(&app, &[])), (vec!["B".to_owned()], vec!["C".to_owned()]));
        assert_eq!(app.json(&["show", "A"])["status"], "in-review");
        app.run(&["claim", "A", "--worker", "bob"]).code(2);
        let late = approved(&in_run(&app), "B");
        assert!(late.exists("A.txt"));

        app.worker("bot").run(&["run", "promote", "spring"]).code(2).says("for people");
        app.json(&["run", "promote"]);
        assert_eq!(
            (merges(&world.store(), "main", "A"), app.json(&["show", "A"])["status"].clone()),
            (1, json!("done"))
        );
        app.run(&["merge", "B"]).code(2).says("which is over");
        assert_eq!(app.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn an_abort_reopens_the_tasks_keeps_the_base_and_stops_later_merges() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    approved(&in_run(&app), "B");
    app.json(&["merge", "A"]);
    app.json(&["run", "abort", "spring"]);
    assert_eq!(
        (app.json(&["show", "A"])["availability"].clone(), merges(&world.store(), "integration/spring", "A")),
        (json!("released"), 1)
    );
    app.run(&["merge", "B"]).code(2).says("closed");
    assert!(!start(&app, &["A"]).exists("A.txt"));
    app.run(&["run", "start", "again", "--base", "integration/spring"]).code(2).says("stale base");
}

#[test]
fn a_promotion_that_fails_verify_moves_nothing_and_leaves_the_run_open() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"verify": "test ! -e broken"}));
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    app.write("broken", "").publish("Break it");
    app.run(&["run", "promote", "spring"]).code(2).says("`verify` failed");
    assert_eq!(
        (world.store().rev("main"), app.json(&["run", "status"])["state"].clone()),
        (app.rev("HEAD"), json!("open"))
    );
}

#[test]
fn sync_takes_the_default_branch_in_and_what_that_superseded_stays_superseded() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B:A"]);
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    app.write("ledger/tasks/a.md", "---\ntask: A\nstatus: superseded\n---\n").publish("Drop A");
    assert!(ready(&app, &["--run", "spring"]).is_empty());
    assert_eq!(app.json(&["run", "sync", "spring"])["forkPoint"], json!(app.rev("HEAD")));
    assert!(world.store().git(&["show", "integration/spring:ledger/tasks/a.md"]).contains("superseded"));
    app.json(&["preflight", "--base", "integration/spring"]);
}

#[test]
fn preflight_refuses_every_spelling_of_the_default_branch_and_all_that_is_no_fit_base() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let old = app.rev("HEAD~1").unwrap();
    app.json(&["run", "start", "spring", "--base", "base"]);
    app.git(&["tag", "v1"]);
    let orphan = app.git(&["commit-tree", "-m", "Alone", "HEAD^{tree}"]);
    app.git(&["push", "-q", "origin", &format!("{orphan}:refs/heads/orphan")]);
    app.write("new", "").publish("Move on");
    for spelling in [
        "main",
        "origin/main",
        "refs/heads/main",
        "refs/remotes/origin/main",
        "heads/main",
        "HEAD",
        "origin/HEAD",
        "origin",
    ] {
        app.run(&["preflight", "--base", spelling]).code(2).says("default branch");
    }
    for (base, why) in [("v1", "tag"), (old.as_str(), "commit"), ("orphan", "no history"), ("nowhere", "no branch")] {
        app.run(&["preflight", "--base", base]).code(2).says(why);
    }
    app.json(&["preflight", "--base", "origin/base"]);
    app.json(&["preflight", "--base", "main", "--mode", "readonly"]);
    app.run(&["preflight", "--base", "base", "--fork-point", &old]).code(2).says("stale base");

    app.git(&["push", "-qf", "origin", &format!("{old}:refs/heads/base")]);
    in_run(&app).run(&["start", "A"]).code(2).says("stale base");
    assert_eq!(app.json(&["show", "A"])["availability"], "none");
}

#[test]
fn run_status_flags_a_record_that_git_contradicts() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B"], &json!({"requireRun": true}));
    app.run(&["start", "A"]).code(2).says("requires a run");
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    let stages = app.json(&["run", "status"])["stages"].clone();
    assert_eq!(
        (&stages[0]["stage"], &stages[0]["contradiction"], &stages[1]["stage"]),
        (&json!("merged"), &Value::Null, &json!("ready"))
    );
    app.git(&["push", "-qf", "origin", "main:integration/spring"]);
    app.run(&["run", "status"]).code(0).says("the record says merged, but integration/spring lacks");
}

#[test]
fn a_branch_from_an_aborted_run_brings_only_its_own_commits_to_its_next_target() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    submitted(&in_run(&app), "B").json(&["release", "--note", "later"]);
    app.json(&["run", "abort", "spring"]);
    let again = start(&app, &["B", "--worker", "bob"]);
    assert!(again.exists("B.txt") && !again.exists("A.txt"));

    again.git(&["merge", "-q", "--no-edit", &world.store().rev("integration/spring").unwrap()]);
    again.json(&["submit"]);
    approve(&app, "B");
    app.run(&["merge", "B"]).code(2).says("work of the run spring");
}

#[test]
fn a_task_that_merged_the_default_branch_moves_the_fork_point_with_it() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    let worktree = start(&in_run(&app), &["A", "--worker", "alice"]);
    app.write("new", "").publish("Move on");
    worktree.write("A.txt", "work").commit("Work");
    worktree.git(&["merge", "-q", "--no-edit", "origin/main"]);
    worktree.json(&["submit"]);
    approve(&app, "A");
    app.json(&["merge", "A"]);
    assert!(start(&in_run(&app), &["B"]).exists("new"));
}

#[test]
fn a_promotion_names_the_tasks_that_it_leaves_to_do() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    approved(&app.with_env("GIT_DELIVERY_RUN", "spring"), "A");
    app.json(&["merge", "A"]);
    app.run(&["run", "promote"]).code(0).says("Still to do: B.");
}

#[test]
fn a_promotion_runs_a_failed_check_again() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"verify": "! rm $HOME/fail-once"}));
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    world.folder("home").write("fail-once", "");
    app.run(&["run", "promote"]).code(0).says("flaky");
}

#[test]
fn a_promotion_keeps_a_base_that_a_person_named() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.json(&["run", "start", "spring", "--base", "integration/spring"]);
    approved(&app.with_env("GIT_DELIVERY_RUN", "spring"), "A");
    app.json(&["merge", "A"]);
    app.json(&["run", "promote"]);
    assert!(world.store().rev("integration/spring").is_some());
}

#[test]
fn a_promotion_that_the_host_rejects_leaves_the_run_open() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    world.store().script("hooks/pre-receive", "! grep -q heads/main || { echo protected branch; exit 1; }");
    app.run(&["run", "promote"]).code(3).says("rejected");
    assert_eq!(app.json(&["run", "status"])["state"], "open");
}

#[test]
fn the_hint_for_a_stray_shows_that_commit() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "spring"]);
    let other = world.peer(&app, "other");
    let stray = other.write("stray", "").commit("Slip it in");
    other.git(&["branch", "-f", "integration/spring"]);
    app.run(&["run", "promote"]).code(2).says(&format!("`git show --first-parent {}", &stray[..7]));
}

#[test]
fn a_merged_task_that_has_left_the_graph_can_be_got_rid_of_as_hinted() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.json(&["run", "start", "spring"]);
    approved(&in_run(&app), "A");
    app.json(&["merge", "A"]);
    app.write_json(".delivery/graph.json", &graph(&["B"])).publish("Drop A");
    app.run(&["run", "promote"]).code(1).says("put a back into the graph").says("`git delivery revert a`");
    app.git(&["revert", "--no-edit", "HEAD"]);
    for command in [&["revert", "a"][..], &["cancel", "a"], &["run", "promote"]] {
        app.json(command);
    }
    assert!(!app.exists("A.txt"));
}

#[test]
fn a_branch_that_was_deleted_during_its_review_can_be_restored_as_hinted() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let head = approved(&app, "A").rev("HEAD").unwrap();
    app.git(&["push", "-q", "origin", "--delete", "task/a"]);
    let refspec = format!("{head}:refs/heads/task/a");
    app.run(&["merge", "A"]).code(2).says(&format!("`git push origin {refspec}`"));
    app.git(&["push", "-q", "origin", &refspec]);
    app.json(&["merge", "A"]);
}
