//! The order of `next`, and what it refuses to hand out.

use super::*;
use crate::support::Outcome;

/// What successive new workers are given, until it is clear.
fn drain(app: &Dir, flags: &str) -> Vec<String> {
    let claim = || ok(&app.worker(&git_delivery::exec::nonce()), &format!("next --claim{flags}"));
    std::iter::repeat_with(claim)
        .take_while(|next| next["action"] != "clear")
        .map(|next| pick(&next, "task phase"))
        .collect()
}

#[test]
fn follow_ups_come_first_then_released_work_then_new_work_and_overlaps_last() {
    let (_world, app) = project(json!([
        {"id": "NEW", "priority": 1}, {"id": "LATER", "priority": 3}, {"id": "RELEASED", "priority": 4},
        {"id": "FOLLOW", "priority": 4, "complete": ["DONE"]}, {"id": "DONE"},
        {"id": "HELD", "writes": ["src/**"]}, {"id": "OVERLAP", "priority": 0, "writes": ["src/a.rs"]},
    ]));
    ledger(&app, "FOLLOW", "delivered");
    ledger(&app, "DONE", "complete");
    ok(&app, "claim HELD RELEASED --worker old");
    ok(&app, "release RELEASED --worker old --epoch 1 --note halfway");
    assert_eq!(drain(&app, ""), ["FOLLOW follow-up", "RELEASED resume", "NEW start", "LATER start", "OVERLAP start"]);
}

#[test]
fn a_task_whose_exclusive_resource_is_held_comes_last() {
    let uses = |mode: &str| json!([{"resource": "DB", "mode": mode}]);
    let tasks = json!([
        {"id": "NEEDS", "title": "Write", "priority": 0, "shared": uses("exclusive")},
        {"id": "READS", "title": "Read", "priority": 1, "shared": uses("read")},
        {"id": "OTHER", "title": "Hold"},
    ]);
    let world = World::new();
    let app = world.project(Transport::Path, &json!({"sharedResources": [{"id": "DB"}], "tasks": tasks}));
    assert_eq!(ok(&app, "next")["task"], "NEEDS");
    ok(&app, "claim OTHER --worker alice");
    ok(&app, "claim DB --task OTHER --worker alice");
    assert_eq!(drain(&app, ""), ["READS start", "NEEDS start"]);
}

#[test]
fn without_claim_it_writes_nothing_and_has_every_key() {
    let (world, app) = project(tasks(&["A"]));
    let (before, next) = (world.store().git(&["for-each-ref"]), ok(&app, "next"));
    assert_eq!(pick(&next, "action task phase"), "ready-issue A start");
    assert!(["epoch", "nextAction", "terminal"].iter().all(|key| next.get(key) == Some(&Value::Null)));
    assert_eq!(world.store().git(&["for-each-ref"]), before);
    let next = ok(&app, "next --claim --worker alice");
    assert_eq!(pick(&next, "action task epoch nextAction"), "claim-ready-issue A 1 prepare-worktree");
}

#[test]
fn clear_says_what_the_rest_waits_for_and_passes_the_guard() {
    let (_world, app) = project(json!([{"id": "A"}, {"id": "B", "start": ["A"]}]));
    ok(&app, "claim A --worker alice");
    let next = ok(&app, "next --worker bob");
    assert_eq!(next["terminal"], "Pipeline is clear.");
    assert_eq!(each(&next["waiting"], "task status"), ["A in-progress", "B waiting"]);
    assert_eq!(next["waiting"][1]["reason"], "B waits for A to be delivered");
    assert_eq!(ok(&app, "next --lane Escalated")["terminal"], "Escalated lane is clear.");
    app.run_with_input(&["guard"], &run(&app, "next").code(0).stdout).code(0);
}

#[test]
fn backlog_and_bot_tasks_are_served_only_on_request() {
    let (_world, app) = project(json!([
        {"id": "BACKLOG", "stage": "backlog"}, {"id": "AUTHOR", "author": "dependabot[bot]"},
        {"id": "LABEL", "labels": ["Dependencies"]}, {"id": "DASH", "title": "Dependency Dashboard"},
        {"id": "HUMAN", "title": "Update the manual"},
    ]));
    assert_eq!(drain(&app, ""), ["HUMAN start"]);
    assert_eq!(drain(&app, " --include-backlog"), ["BACKLOG start"]);
    assert_eq!(drain(&app, " --include-bots"), ["AUTHOR start", "DASH start", "LABEL start"]);
}

#[test]
fn nothing_blocked_submitted_or_expired_is_taken_automatically() {
    let (_world, app) = project(tasks(&["BLOCKED", "EXPIRED", "SUBMITTED"]));
    let alice = app.worker("alice");
    ok(&submit(&alice, "SUBMITTED"), "release --note submitted");
    ok(&alice, "claim BLOCKED");
    ok(&alice, "update BLOCKED --epoch 1 --state blocked --blocker licence");
    ok(&alice, "release BLOCKED --epoch 1 --note waiting");
    ok(&alice.at(LONG_AGO), "claim EXPIRED");
    let next = ok(&app, "next --claim --worker bob");
    assert_eq!(next["action"], "clear");
    assert_eq!(each(&next["needsAttention"], "kind task"), ["blocked BLOCKED", "expired EXPIRED"]);
    assert_eq!(next["needsAttention"][1]["hint"], "git delivery claim EXPIRED --takeover --reason TEXT");
}

#[test]
fn work_that_is_unpushed_on_another_host_is_left_to_that_host() {
    let (world, app) = project(tasks(&["A"]));
    let worktree = start(&app.worker("alice"), "A");
    ok(worktree.write("draft.txt", "unsaved"), "release --note paused");
    assert_eq!(pick(&ok(&app, "next"), "task phase"), "A resume");

    let editor = world.peer(&app, "editor");
    editor.git(&["checkout", "-q", "claims/a"]);
    let mut record: Value = serde_json::from_str(&editor.read("claim.json")).unwrap();
    record["handoff"]["unpushed"] = "another-host".into();
    editor.write_json("claim.json", &record).commit("Move the work");
    editor.git(&["push", "-q", "origin", "HEAD"]);
    let next = ok(&app, "next");
    assert_eq!(
        (pick(&next, "action"), each(&next["needsAttention"], "kind")),
        ("clear".into(), vec!["unpushed".into()])
    );
}

#[test]
fn takeover_takes_only_a_claim_whose_branch_has_been_idle_and_records_why() {
    let (_world, app) = project(tasks(&["BUSY", "EDITING", "IDLE"]));
    let old = app.worker("old").at(LONG_AGO);
    ok(&old, "claim BUSY IDLE");
    app.git(&["push", "-q", "origin", "HEAD:refs/heads/task/busy"]);
    let then = old.with_env("GIT_COMMITTER_DATE", LONG_AGO);
    start(&then, "EDITING").write("a.txt", "a").commit("Begin");
    start(&then, "EDITING").write("a.txt", "edited just now");
    start(&then, "IDLE").write("b.txt", "b").commit("Begin");

    let next = ok(&app, "next --takeover --worker bob");
    assert_eq!(pick(&next, "action task epoch phase"), "claim-ready-issue IDLE 2 resume");
    assert_eq!(each(&next["needsAttention"], "task"), ["BUSY", "EDITING"]);
    assert!(pick(&ok(&app, "show IDLE")["record"]["takeover"], "reason").contains("task/idle has been idle"));
    assert_eq!(ok(&app, "next --takeover --worker carol")["action"], "clear");
}

#[test]
fn a_lane_at_its_cap_hands_out_nothing_until_a_claim_ends() {
    let (_world, app) = project(json!([{"id": "A"}, {"id": "B"}, {"id": "C", "lane": "escalated"}]));
    set_policy(&app, json!({"wipLimits": {"Normal": 1}}));
    assert_eq!(ok(&app, "next --claim --worker alice")["task"], "A");
    assert_eq!(drain(&app, ""), ["C start"]);
    run(&app, "next --lane normal").code(0).says("at its limit of work in progress");
    ok(&app, "close A --worker alice --epoch 1");
    assert_eq!(drain(&app, ""), ["B start"]);
    set_policy(&app, json!({"wipLimits": {"nromal": 1}}));
    run(&app, "next").code(1).says("did you mean `normal`");
}

#[track_caller]
fn assert_stuck(dir: &Dir, line: &str, code: i32, reason: &str) {
    let next = run(dir, &format!("--json {line}")).code(code).json();
    assert_eq!(pick(&next, "action task"), "stuck null");
    let terminal = next["terminal"].as_str().unwrap();
    assert!(terminal.starts_with("Stuck: ") && terminal.contains(reason), "{terminal}");
    dir.run(&["guard", terminal]).code(0);
    assert_eq!(run(dir, line).code(code).stdout.lines().next(), Some(terminal));
}

#[test]
fn bad_usage_an_invalid_plan_and_a_failed_remote_are_stuck_with_their_own_exit_codes() {
    let (world, app) = project(tasks(&["A"]));
    assert_stuck(&app, "next --lane nromal", 1, "unknown lane");
    assert_stuck(&app, "next --claim", 1, "needs a worker's name");
    assert_stuck(&app, "next --role reviewer --claim --worker rita", 1, "claims nothing");
    set_policy(&app, json!({"requireRun": true}));
    assert_stuck(&app, "next", 2, "only inside a run");
    ok(&app, "run start R1");
    assert_eq!(pick(&ok(&app, "next --run R1 --claim --worker alice"), "task run"), "A R1");
    assert_stuck(&app, "next --worker alice", 2, "A, in the run R1");
    app.write(".delivery/graph.json", "{").publish("Break the plan");
    assert_stuck(&app, "next", 1, "graph.json");
    std::fs::rename(world.path().join("origin.git"), world.path().join("gone.git")).unwrap();
    assert_stuck(&app, "next", 3, "origin");
}

#[test]
fn an_unreadable_record_leaves_other_work_open_and_is_never_clear() {
    let (_world, app) = project(tasks(&["A", "B"]));
    app.git(&["push", "-q", "origin", "HEAD:refs/heads/claims/a"]);
    let next = ok(&app, "next --claim --worker alice");
    assert_eq!(
        (pick(&next, "task"), each(&next["needsAttention"], "kind")),
        ("B".into(), vec!["invalid-record".into()])
    );
    assert_stuck(&app, "next --worker bob", 2, "claims/a is invalid");
    assert_eq!(ok(&app, "next --lane escalated")["action"], "clear");
}

#[test]
fn wait_returns_when_work_appears_and_is_clear_when_the_time_is_up() {
    let (_world, app) = project(json!([{"id": "A", "stage": "backlog"}]));
    assert_eq!(ok(&app, "next --wait 1s")["action"], "clear");
    let waiter = app.spawn(&["next", "--json", "--claim", "--worker", "alice", "--wait", "10m"]);
    ok(&app, "groom A promote");
    assert_eq!(pick(&Outcome::wait(waiter).code(0).json(), "action task"), "claim-ready-issue A");
}

#[test]
fn reviewers_get_other_workers_heads_and_integrators_the_order_of_approval() {
    let (_world, app) = project(tasks(&["A", "B"]));
    let head = submit(&app.worker("alice"), "A").rev("HEAD").unwrap();
    submit(&app.worker("bob"), "B");
    assert_eq!(pick(&ok(&app, "next --role reviewer --worker rita"), "action task head"), format!("review A {head}"));
    assert_eq!(ok(&app, "next --role reviewer --worker alice")["task"], "B");
    assert_eq!(ok(&app, "next --role integrator")["action"], "clear");
    ok(&app, "review B --approve --worker rita");
    ok(&app, "review A --approve --worker rita");
    assert_eq!(ok(&app, "next --role reviewer --worker rita")["action"], "clear");
    assert_eq!(pick(&ok(&app, "next --role integrator"), "action task"), "merge B");
    ok(&app, "claim integration:App --worker ivan");
    assert_eq!(ok(&app, "next --role integrator --worker other")["action"], "clear");
    assert_eq!(ok(&app, "next --role integrator --worker ivan")["task"], "B");
}

#[test]
fn list_shows_each_board_status_and_filters_by_it() {
    let (_world, app) = project(json!([
        {"id": "A", "stage": "backlog", "labels": ["UI"]}, {"id": "B", "start": ["C"]},
        {"id": "C", "title": "Größe ändern", "lane": "escalated"}, {"id": "D"}, {"id": "E"}, {"id": "F"}, {"id": "G"},
    ]));
    let alice = app.worker("alice");
    ledger(&app, "G", "complete");
    ok(&alice, "claim D E");
    ok(&alice, "update E --epoch 1 --state blocked --blocker keys");
    submit(&alice, "F");
    let statuses = each(&ok(&app, "list")["tasks"], "status");
    assert_eq!(statuses, ["backlog", "waiting", "ready", "in-progress", "blocked", "in-review", "done"]);
    for (flags, ids) in
        [("--status done,Ready", "C G"), ("--label ui", "A"), ("--lane escalated", "C"), ("ÄNDERN größe", "C")]
    {
        assert_eq!(each(&ok(&app, &format!("list {flags}"))["tasks"], "task").join(" "), ids);
    }
    run(&app, "list --status in-progress").code(0).says("Task D  (alice)");
    run(&app, "list --status redy").code(1).says("did you mean `ready`");
}

#[test]
fn the_hint_for_a_blocked_task_works_as_typed() {
    let (_world, app) = project(tasks(&["A"]));
    ok(&app, "claim A --worker alice");
    ok(&app, "update A --worker alice --epoch 1 --state blocked --blocker licence");
    let said = app.run(&["heartbeat"]).stdout;
    assert!(said.contains("git delivery answer A TEXT"), "{said}");
    ok(&app, "answer A TEXT");
    assert_ne!(ok(&app, "show A")["stage"], "blocked");
}
