//! `guard`. The forms themselves are tested beside their parser.

use super::*;

#[test]
fn it_needs_no_repository_and_echoes_trimmed_text_from_arguments_or_input() {
    let world = World::new();
    let nowhere = world.folder("nowhere");
    assert_eq!(run(&nowhere, "guard Done. A merged").code(0).stdout, "Done. A merged\n");
    assert_eq!(
        nowhere.run_with_input(&["guard"], "\u{feff}\r\n Stuck: no keys\r\n").code(0).stdout,
        "Stuck: no keys\n"
    );
    for (text, why) in [(" \n", "empty"), ("Let me look.", "narration"), ("done", "does not match")] {
        let outcome = nowhere.run_with_input(&["guard"], text).code(2).says(why);
        assert!(outcome.stdout.is_empty() && outcome.stderr.starts_with("INVALID_WORKER_RESULT: "));
    }
    assert_eq!(run(&nowhere, "guard --json done").code(2).json()["fault"], "mismatch");
}

#[test]
fn verify_accepts_each_statement_only_once_the_record_bears_it_out() {
    let (_world, app) = project(tasks(&["A"]));
    let (alice, rita) = (app.worker("alice"), app.worker("rita"));
    let becomes_true = |who: &Dir, text: &str, deed: &dyn Fn()| {
        who.run(&["guard", "--verify", text]).code(2).says("INVALID_WORKER_RESULT: the record disagrees");
        deed();
        who.run(&["guard", "--verify", text]).code(0);
    };
    becomes_true(&rita, "Pipeline is clear.", &|| drop(ok(&alice, "claim A")));
    becomes_true(&alice, "Done. A checkpointed", &|| drop(ok(&alice, "update A --epoch 1 --note begun")));
    becomes_true(&alice, "Done. PR #7 opened for A.", &|| {
        drop(ok(&alice, "update A --epoch 1 --pr https://x.example/pull/7"))
    });
    becomes_true(&alice, "Done. a submitted", &|| drop(submit(&alice, "A")));
    rita.run(&["guard", "--verify", "Done. A submitted"]).code(2).says("last claimed by alice");
    becomes_true(&rita, "Done. A reviewed", &|| drop(ok(&rita, "review A --approve")));
    alice.run(&["guard", "--verify", "Done. A completed"]).code(2);
    becomes_true(&alice, "Done. A merged", &|| drop(ok(&alice, "merge A")));
    alice.run(&["guard", "--verify", "Done. A completed"]).code(0);
    alice.run(&["guard", "--verify", "Done. NOPE merged"]).code(2).says("unknown task");
    ok(&app, "add Big --id BIG --push");
    becomes_true(&alice, "Done. Decomposed BIG into parts", &|| drop(ok(&app, "add Part --parent BIG --push")));
    alice.run(&["guard", "--verify", "Escalated lane is clear."]).code(0);
}

#[test]
fn record_logs_valid_and_invalid_results() {
    let (_world, app) = project(tasks(&["A"]));
    run(&app, "guard --record --worker alice Done. a checkpointed").code(0);
    run(&app, "guard --record --worker alice Let me see").code(2);
    run(&app, "log A").code(0).says("alice ends with: Done. a checkpointed");
    run(&app, "log").code(0).says("alice ends with an invalid result: it is narration");
}

#[test]
fn record_keeps_no_part_of_a_secret_that_a_quotation_cuts() {
    let (_world, app) = project(tasks(&["A"]));
    for (start, padding) in [("Let me", 45), ("Stuck:", 365)] {
        let text = format!("{start} {} ghp_{}", "x".repeat(padding), "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
        app.run(&["guard", "--record", &text]);
    }
    let log = run(&app, "log").code(0).never_says("a1B2c3");
    assert_eq!(log.stdout.matches("[secret]").count(), 2, "{}", log.stdout);
}
