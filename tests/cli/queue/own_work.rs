//! Resuming a worker's own claim.

use super::*;

fn step(worker: &Dir) -> String {
    pick(&ok(worker, "next"), "action task nextAction")
}

#[test]
fn next_action_follows_a_task_from_claim_to_merge() {
    for transport in [Transport::Embedded, Transport::Path] {
        let (_world, app) = project_on(transport, tasks(&["A", "B"]));
        let alice = app.worker("alice");
        ok(&alice, "next --claim");
        assert_eq!(step(&alice), "resume-active-work A prepare-worktree");
        let worktree = start(&alice, "A");
        assert_eq!(step(&alice), "resume-active-work A implement");
        worktree.write("a.txt", "one").commit("Begin");
        worktree.write("a.txt", "two");
        assert_eq!(step(&alice), "resume-active-work A implement");
        worktree.commit("Go on");
        assert_eq!(step(&alice), "resume-active-work A submit");
        ok(&worktree, "update --next tests");
        let next = ok(&alice, "next");
        assert_eq!(
            (pick(&next, "nextAction epoch"), &next["handoff"]["next"]),
            ("implement 1".into(), &json!(["tests"]))
        );
        assert_eq!(std::path::Path::new(next["worktree"].as_str().unwrap()), worktree.path);

        ok(&worktree, "submit");
        assert_eq!(step(&alice), "ready-issue B null");
        ok(&app, "review A --changes --finding typo --worker rita");
        assert_eq!(step(&alice), "pr-fix A address-feedback");
        worktree.write("a.txt", "three").commit("Mend the typo");
        assert_eq!(step(&alice), "pr-fix A submit");
        ok(&worktree, "submit");
        assert_eq!(ok(&app, "fix list")["fixes"], json!([]));
        ok(&app, "review A --approve --worker rita");
        assert_eq!(step(&alice), "resume-active-work A merge");
        ok(&alice, "merge A");
        assert_eq!(step(&alice), "ready-issue B null");
    }
}

#[test]
fn work_merged_elsewhere_is_recorded_and_then_finished_by_the_commands_that_it_names() {
    let (_world, app) = project(tasks(&["A", "B"]));
    let alice = app.worker("alice");
    let follow_hint = || {
        ok(
            &app,
            ok(&alice, "next")["hint"].as_str().unwrap().split('`').nth(1).unwrap().trim_start_matches("git delivery "),
        )
    };
    ok(&alice, "claim B");
    ledger(&app, "B", "complete");
    assert_eq!(step(&alice), "resume-active-work B finish");
    follow_hint();
    ok(&alice, "claim A");
    ok(&alice, "update A --epoch 1 --merge HEAD");
    assert_eq!(step(&alice), "resume-active-work A record-ledger");
    follow_hint();
    assert_eq!(pick(&ok(&alice, "next"), "action reason"), "clear no task remains");
}

#[test]
fn a_merge_that_was_kept_open_or_undone_does_not_ask_for_the_ledger() {
    let (_world, app) = project(tasks(&["KEPT", "UNDONE"]));
    let alice = app.worker("alice");
    submit(&alice, "KEPT");
    ok(&app, "review KEPT --approve --worker rita");
    ok(&alice, "merge KEPT --keep-open");
    ok(&alice, "release KEPT --epoch 1 --note more");
    ok(&app, "claim KEPT --worker bob");
    assert_eq!(step(&app.worker("bob")), "resume-active-work KEPT prepare-worktree");

    ok(&app, "run start R1");
    let in_run = alice.with_env("GIT_DELIVERY_RUN", "R1");
    submit(&in_run, "UNDONE");
    ok(&app, "review UNDONE --approve --worker rita");
    ok(&in_run, "merge UNDONE");
    ok(&app, "run abort R1");
    assert_eq!(pick(&ok(&alice, "next --claim"), "task phase"), "UNDONE resume");
    assert_eq!(step(&alice), "resume-active-work UNDONE prepare-worktree");
}

#[test]
fn a_blocked_claim_does_not_keep_its_worker_from_new_work() {
    let (_world, app) = project(tasks(&["A", "B"]));
    let alice = app.worker("alice");
    ok(&alice, "next --claim");
    ok(&alice, "update A --epoch 1 --state blocked --blocker keys");
    assert_eq!(pick(&ok(&alice, "next --claim"), "action task"), "claim-ready-issue B");
}

#[test]
fn own_work_in_another_lane_is_stuck_and_claims_nothing() {
    let (world, app) = project(json!([{"id": "A"}, {"id": "B", "lane": "escalated"}]));
    let alice = app.worker("alice");
    ok(&alice, "next --claim --lane normal");
    run(&alice, "next --claim --lane escalated")
        .code(2)
        .says("Stuck: alice has unfinished work elsewhere: A, in the lane normal");
    assert_eq!(world.store().rev("claims/b"), None);
}

#[test]
fn a_worker_with_no_receipt_is_told_no_epoch_until_it_takes_the_next_one() {
    let (world, app) = project(tasks(&["A"]));
    let (first, twin) = (app.worker("alice"), world.peer(&app, "container").worker("alice"));
    ok(&first, "next --claim");
    assert_eq!(pick(&ok(&first, "next --claim"), "action epoch"), "resume-active-work 1");
    assert_eq!(pick(&ok(&twin, "next"), "action epoch"), "resume-active-work null");
    assert_eq!(pick(&ok(&twin, "next --claim"), "action epoch"), "resume-active-work 2");
    run(&first, "update A --epoch 1 --note late").code(2);
    assert_eq!(ok(&first, "next")["epoch"], Value::Null);
}

#[test]
fn a_missing_receipt_never_voids_a_submission() {
    let (world, app) = project(tasks(&["A"]));
    let twin = world.peer(&app, "container").worker("alice");
    submit(&app.worker("alice"), "A");
    assert_eq!(ok(&twin, "next --claim")["action"], "clear");
    ok(&app, "review A --approve --worker rita");
    assert_eq!(ok(&twin, "next --claim")["nextAction"], "merge");
    ok(&twin, "merge A");
}

#[test]
fn resuming_renews_a_lease_only_once_it_is_half_over() {
    let (world, app) = project(tasks(&["A"]));
    let alice = app.worker("alice");
    ok(&alice.at(LONG_AGO), "next --claim");
    let next = ok(&alice, "next --claim");
    assert_eq!(pick(&next, "action epoch needsAttention"), "resume-active-work 1 []");
    assert_eq!(ok(&app, "show A")["availability"], "live");
    let tip = world.store().rev("claims/a");
    ok(&alice, "next --claim");
    assert_eq!(world.store().rev("claims/a"), tip);
}
