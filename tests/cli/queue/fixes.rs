//! The fix queue.

use super::*;

#[test]
fn the_oldest_fix_on_an_own_or_unheld_task_comes_before_all_other_work() {
    let (_world, app) = project(tasks(&["ACTIVE", "FREE", "NEW", "OTHERS", "OWN"]));
    let alice = app.worker("alice");
    ok(&alice, "claim ACTIVE");
    submit(&alice, "OWN");
    ok(&submit(&app.worker("bob"), "FREE"), "release --note gone");
    ok(&app, "claim OTHERS --worker carol");
    for (id, year) in [("OWN", 2023), ("FREE", 2022), ("OTHERS", 2021)] {
        ok(&app.at(&format!("{year}-01-01T00:00:00Z")), &format!("fix add {id} --reason broken"));
    }
    assert_eq!(each(&ok(&app, "fix list")["fixes"], "task"), ["OTHERS", "FREE", "OWN"]);
    assert_eq!(pick(&ok(&alice, "next --claim"), "action task epoch branch"), "pr-fix FREE 2 task/free");
    assert!(start(&alice, "FREE").exists("FREE.txt"));
    ok(&app, "fix mark FREE stale");
    assert_eq!(pick(&ok(&alice, "next --claim"), "action task epoch"), "pr-fix OWN 1");
    ok(&app, "fix mark OWN fixed");
    assert_eq!(pick(&ok(&alice, "next --claim"), "action task"), "resume-active-work ACTIVE");
}

#[test]
fn the_same_evidence_never_queues_twice_even_after_it_is_settled() {
    let (world, app) = project(tasks(&["A"]));
    let add = |flags: &str| ok(&app, &format!("fix add A {flags}"))["queued"] == true;
    assert!(add("--reason red --evidence https://me:secret@ci.example/1") && add("--reason red"));
    let tip = journal_tip(&world);
    assert!(!add("--reason other --evidence https://me:secret@ci.example/1") && !add("--reason red"));
    assert_eq!(journal_tip(&world), tip);
    ok(&app, "fix mark A ignored --evidence https://ci.example/1");
    assert!(!add("--reason red --evidence https://ci.example/1"));
    assert_eq!(each(&ok(&app, "fix list A")["fixes"], "reason state"), ["red queued"]);
}

#[test]
fn a_fix_goes_to_its_own_lane_and_one_for_people_or_blocked_to_no_worker() {
    let (_world, app) = project(tasks(&["A", "B"]));
    ok(&app, "fix add A --reason hard --lane escalated");
    ok(&app, "fix add B --reason licence --lane needs-human");
    let next = ok(&app, "next --lane normal");
    assert_eq!(
        (pick(&next, "action"), each(&next["needsAttention"], "kind task")),
        ("clear".into(), vec!["needs-human B".into()])
    );
    assert_eq!(pick(&ok(&app, "next --lane escalated"), "action task"), "pr-fix A");
    assert_eq!(each(&ok(&app, "fix list --lane needs-human")["fixes"], "task"), ["B"]);
    ok(&app, "fix mark A blocked");
    assert_eq!(ok(&app, "next")["action"], "clear");
    run(&app, "start").code(2);
    ok(&app, "fix mark A queued");
    assert_eq!(ok(&app, "next")["action"], "pr-fix");
}

#[test]
fn a_parked_task_is_served_to_nobody_whatever_its_findings() {
    let (_world, app) = project(tasks(&["A"]));
    set_policy(&app, json!({"review": {"maxRounds": 1}}));
    let worktree = submit(&app.worker("alice"), "A");
    ok(&app, "review A --changes --finding wrong --worker rita");
    assert_eq!(ok(&worktree, "next --claim")["action"], "clear");
    ok(&worktree, "release --note parked");
    let next = ok(&app, "next --claim --worker bob");
    assert_eq!((pick(&next, "action"), each(&next["needsAttention"], "kind")), ("clear".into(), vec!["parked".into()]));
}

#[test]
fn a_fix_that_makes_no_sense_is_refused_and_writes_nothing() {
    let (world, app) = project(tasks(&["A", "DONE"]));
    ledger(&app, "DONE", "complete");
    run(&app, "fix add DONE --reason late").code(2).says("DONE is complete");
    run(&app, "fix add A --reason x --lane nowhere").code(1).says("unknown lane");
    app.run(&["fix", "add", "A", "--reason", " "]).code(1);
    run(&app, "fix mark A fixed").code(2).says("no open fix");
    assert_eq!(journal_tip(&world), None);
}
