//! `next --exec`.

use super::*;

fn tick(script: &str) -> [&str; 8] {
    ["next", "--json", "--claim", "--exec", "--", "sh", "-c", script]
}

fn until(is_true: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !is_true() {
        assert!(began.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn the_command_gets_the_action_and_its_exit_code_is_the_ticks() {
    let (_world, app) = project(tasks(&["A"]));
    let script = "cat > action.json; echo $GIT_DELIVERY_TASK $GIT_DELIVERY_EPOCH $GIT_DELIVERY_WORKER; exit 7";
    let outcome = app.worker("alice").run(&tick(script)).code(7).says("A 1 alice");
    assert_eq!(pick(&outcome.json(), "task exitCode"), "A 7");
    assert_eq!(pick(&serde_json::from_str(&app.read("action.json")).unwrap(), "action task"), "claim-ready-issue A");
}

#[test]
fn no_command_runs_without_work_or_without_a_claim() {
    let (_world, app) = project(tasks(&["A"]));
    run(&app, "next --worker bob --exec -- touch ran").code(1).says("add --claim");
    ok(&app, "claim A --worker alice");
    assert_eq!(app.worker("bob").run(&tick("touch ran")).code(0).json()["action"], "clear");
    assert!(!app.exists("ran"));
}

#[test]
fn a_second_tick_is_refused_while_the_first_command_runs_even_if_its_caller_was_killed() {
    let (_world, app) = project(tasks(&["A", "B"]));
    let alice = app.worker("alice");
    let mut first = alice.spawn(&tick("touch began; while [ -e began ]; do sleep 0.05; done"));
    until(|| app.exists("began"));
    alice.run(&tick("touch second")).code(2).says("Stuck: an earlier tick of alice is still running");
    app.worker("bob").run(&tick("true")).code(0);
    first.kill().and_then(|()| first.wait()).unwrap();
    alice.run(&tick("touch second")).code(2);
    assert!(!app.exists("second"));

    std::fs::remove_file(app.path.join("began")).unwrap();
    until(|| alice.run(&tick("cat > second")).status == Some(0));
    assert!(app.read("second").contains("resume-active-work"));
}
