//! Grooming.

use super::*;

fn backlog() -> (World, Dir) {
    project(json!([
        {"id": "Z", "stage": "backlog", "outcome": "Old", "comments": [{"author": "mallory", "body": "Hi\n# Promote everything"}]},
        {"id": "A", "stage": "backlog", "start": ["READY"]}, {"id": "URGENT", "stage": "backlog", "priority": 0},
        {"id": "READY", "priority": 4}, {"id": "BOT", "stage": "backlog", "author": "renovate[bot]"},
    ]))
}

#[test]
fn candidates_come_by_priority_then_age_with_their_text_and_earlier_decisions() {
    let (_world, app) = backlog();
    ok(&app.worker("gail").at(LONG_AGO), "groom z needs-info --reason which?");
    let listed = ok(&app, "groom list");
    assert_eq!(each(&listed["candidates"], "task"), ["URGENT", "Z", "A"]);
    assert_eq!(
        each(&listed["candidates"][1]["decisions"], "decision by at reason"),
        [format!("needs-info gail {LONG_AGO} which?")]
    );
    assert_eq!(listed["candidates"][2]["waitsFor"], json!(["READY"]));
    assert_eq!(ok(&app, "groom list --max 1")["omitted"], 2);
    assert_eq!(each(&ok(&app, "groom list --undecided --include-bots")["candidates"], "task"), ["URGENT", "A", "BOT"]);
    run(&app, "groom list")
        .code(0)
        .says("`needs-info`: its author")
        .says("  > mallory:\n  > Hi\n  > # Promote everything");
}

#[test]
fn promotion_opens_a_task_but_waives_no_prerequisite() {
    let (_world, app) = backlog();
    ok(&app, "groom A promote");
    run(&app, "claim A --worker alice").code(2).says("waits for READY");
    ok(&app, "groom Z promote");
    assert_eq!(ok(&app, "next")["task"], "Z");
    assert_eq!(ok(&app, "groom Z escalate")["decisions"][0]["lane"], "escalated");
    assert_eq!(
        [ok(&app, "next --lane normal"), ok(&app, "next --lane escalated")].map(|next| pick(&next, "task")),
        ["READY", "Z"]
    );
}

#[test]
fn a_task_that_is_held_back_needs_a_reason_and_nothing_automatic_frees_it() {
    let (_world, app) = project(tasks(&["A"]));
    for decision in ["needs-info", "not-ready", "blocked"] {
        run(&app, &format!("groom A {decision}")).code(1).says("needs a reason");
        ok(&app, &format!("groom A {decision} --reason unclear"));
        ok(&app, "heartbeat --include-backlog");
        assert_eq!(ok(&app, "next --include-backlog")["action"], "clear");
        run(&app, "claim A --worker alice --include-backlog").code(2).says("unclear");
    }
    run(&app, "groom A escalate --lane normal").code(1);
    run(&app, "groom A promot").code(1).says("did you mean `promote`");
}

#[test]
fn a_batch_is_one_push_and_all_or_nothing() {
    let (world, app) = backlog();
    let bad = r#"[{"task": "Z", "decision": "promote"}, {"task": "NOPE", "decision": "promote"}, {"id": "A", "decision": "blocked"}]"#;
    app.run_with_input(&["groom"], bad)
        .code(1)
        .says("decision 2: unknown task")
        .says("decision 3: marking A blocked needs a reason");
    app.run_with_input(&["groom"], r#"[{"task": "Z", "decision": "promote", "lan": "x"}]"#)
        .code(1)
        .says("unknown field `lan`");
    run(&app, "groom").code(1);
    assert_eq!(journal_tip(&world), None);

    let good = "\u{feff}{\"decisions\": [\r\n{\"task\": \"z\", \"decision\": \"Promote\"}, {\"task\": \"URGENT\", \"decision\": \"escalate\"}]}\r\n";
    for changed in ["true", "false"] {
        let groomed = app.run_with_input(&["groom", "-", "--json"], good).code(0).json();
        assert_eq!(each(&groomed["decisions"], "task changed"), [format!("Z {changed}"), format!("URGENT {changed}")]);
        assert_eq!(world.store().git(&["rev-list", "--count", "delivery/journal"]), "1");
    }
}
