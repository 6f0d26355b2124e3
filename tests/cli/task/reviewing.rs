//! Verdicts, rounds and parking.

use super::*;

#[test]
fn any_later_head_voids_an_approval_even_when_the_approved_one_comes_back() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let worktree = approved(&app, "A");
    let first = worktree.rev("HEAD").unwrap();
    worktree.commit("The same tree");
    worktree.git(&["push", "-q", "origin", "HEAD"]);
    app.run(&["merge", "A"]).code(2).says("its branch is now at");
    worktree.json(&["submit"]);
    app.run(&["merge", "A"]).code(2).says("not approved");
    worktree.git(&["reset", "-q", "--hard", &first]);
    worktree.json(&["submit"]);
    app.run(&["merge", "A"]).code(2).says("not approved");
    assert_eq!(app.json(&["review", "list"])["waiting"][0]["head"], first);
}

#[test]
fn a_verdict_is_on_the_commit_that_the_reviewer_has_checked_out() {
    let world = World::new();
    let app = plain(&world, Transport::Daemon, &["A"]);
    let worktree = submitted(&app, "A");
    let reviewer = world.peer(&app, "reviewer");
    reviewer.git(&["checkout", "-q", "--detach", "origin/task/a"]);
    worktree.write("A.txt", "changed").git(&["commit", "-qa", "--amend", "--no-edit"]);
    worktree.json(&["submit"]);
    reviewer
        .run(&["review", "A", "--approve"])
        .code(0)
        .says(&reviewer.rev("HEAD").unwrap())
        .says("not the submitted head");
    app.run(&["merge", "A"]).code(2);
    assert_eq!(app.json(&["review", "A", "--approve"])["head"], json!(worktree.rev("HEAD")));
}

#[test]
fn the_claimant_reviews_only_on_the_record_and_only_if_the_policy_allows() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B", "C"]);
    let [a, b, c] = ["A", "B", "C"].map(|id| submitted(&app, id));
    a.worker("alice").run(&["review", "A", "--approve"]).code(2).says("--self");
    assert_eq!(a.worker("alice").json(&["review", "A", "--approve", "--self"])["basis"], "self");
    b.json(&["update", "--reviewed", "HEAD"]);
    c.json(&["update", "--reviewed", "HEAD"]);
    app.json(&["merge", "A"]);
    app.json(&["merge", "B"]);
    assert!(app.read("ledger/tasks/b.md").contains("self-review"));

    app.write_json(".delivery/policy.json", &json!({"review": {"allowSelf": false}})).publish("Forbid it");
    app.run(&["merge", "C"]).code(2).says("not approved");
    c.worker("alice").run(&["review", "C", "--approve", "--self"]).code(2).says("allowSelf");
}

#[test]
fn three_failed_rounds_park_a_task_across_epochs_until_a_person_reopens_it() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let mut worktree = submitted(&app, "A");
    for round in 1..=3 {
        let reviewed = app.json(&["review", "A", "--changes", "--finding", &format!("fault {round}")]);
        assert_eq!((&reviewed["failedRounds"], &reviewed["parked"]), (&json!(round), &json!(round == 3)));
        worktree.json(&["release", "--note", "over to you"]);
        worktree = start(&app, &["A", "--worker", "bob"]);
        worktree.write("A.txt", round.to_string()).commit("Try again");
        worktree.run(&["submit"]).code(if round == 3 { 2 } else { 0 });
    }
    let shown = app.json(&["show", "A"]);
    assert_eq!(shown["status"], "blocked");
    assert_eq!(shown["record"]["parked"], "3 failed review rounds; open findings: fault 3");
    worktree.run(&["update", "--state", "claimed"]).code(2).says("retry A");
    worktree.run(&["reopen", "A", "--reason", "let me"]).code(2).says("for people");
    app.json(&["reopen", "A", "--reason", "the design is settled"]);
    start(&app, &["A", "--worker", "bob"]).json(&["submit"]);
    assert_eq!(app.json(&["review", "A", "--changes", "--finding", "one more"])["failedRounds"], 1);
}

#[test]
fn a_late_verdict_on_an_older_head_changes_nothing_and_a_persons_fix_stops_the_merge() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let worktree = submitted(&app, "A");
    let old = worktree.rev("HEAD").unwrap();
    worktree.write("A.txt", "more").commit("More");
    worktree.json(&["submit"]);
    app.json(&["review", "A", "--changes", "--finding", "unsafe", "--worker", "rita"]);
    app.json(&["review", "A", "--approve", "--head", &old]);
    worktree.json(&["update", "--reviewed", "HEAD"]);
    app.run(&["merge", "A"]).code(2).says("unsafe");

    approve(&app, "A");
    app.json(&["review", "A", "--changes", "--finding", "late", "--head", &old]);
    app.json(&["fix", "add", "A", "--reason", "it drops the table", "--lane", "needs-human"]);
    app.run(&["merge", "A"]).code(2).says("drops the table");
    app.json(&["fix", "mark", "A", "ignored"]);
    assert_eq!(app.json(&["merge", "--queue"])["merged"][0]["id"], "A");
}

#[test]
fn a_rejected_head_is_not_completed_because_another_task_carried_it_in() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    submitted(&app, "A");
    app.json(&["review", "A", "--changes", "--finding", "unsafe"]);
    app.git(&["merge", "-q", "task/a"]);
    app.run(&["merge", "A"]).code(2).says("unsafe");
}

#[test]
fn reviewers_of_one_head_share_a_round_and_none_approves_over_anothers_findings() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let worktree = submitted(&app, "A");
    let head = worktree.rev("HEAD").unwrap();
    let reject = |by: &str| app.json(&["review", "A", "--changes", "--finding", by, "--worker", by, "--head", &head]);
    for reviewer in ["rita", "ron", "rae"] {
        assert_eq!(reject(reviewer)["failedRounds"], 1);
    }
    for (reviewer, objector) in [("roy", "rita"), ("rita", "ron")] {
        app.run(&["review", "A", "--approve", "--worker", reviewer]).code(2).says(&format!("{objector} has asked"));
    }
    app.run(&["merge", "A"]).code(2);

    worktree.write("A.txt", "better").commit("Do better");
    worktree.json(&["submit"]);
    assert_eq!(reject("slow")["failedRounds"], 1);
    assert_eq!(app.json(&["review", "A", "--changes", "--finding", "taste", "--worker", "ron"])["failedRounds"], 2);
    app.json(&["fix", "mark", "A", "ignored"]);
    approve(&app, "A");
    app.json(&["merge", "A"]);
}

#[test]
fn an_unreadable_verdict_holds_up_only_its_own_task() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    approved(&app, "A");
    submitted(&app, "B");
    let journal = world.peer(&app, "journal");
    journal.git(&["switch", "-q", "delivery/journal"]);
    journal.write(&journal.git(&["ls-files", "reviews"]), "{").commit("Damage a verdict");
    journal.git(&["switch", "-q", "--detach"]);
    approve(&app, "B");
    assert_eq!([&app.json(&["show", "A"])["stage"], &app.json(&["show", "B"])["stage"]], ["invalid", "approved"]);
}
