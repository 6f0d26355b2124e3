//! A fleet keeps its run's base fresh.

use super::*;

/// A project whose run has A, which wrote `A.txt`, and whose default branch has then got `file`. B is still to do.
fn behind(world: &World, verify: &str, file: &str) -> Dir {
    let app = project(world, Transport::Path, &["A", "B:A"], &json!({ "verify": verify }));
    fleet(&app, &["--max-tasks", "1"], &agent(world, WORK, APPROVE));
    app.write(file, "theirs\n").publish("Move on");
    app
}

/// An agent that runs `fixer` and `reviewer` for a sync, where `$T` is empty, and does well on tasks.
fn resolver(world: &World, fixer: &str, reviewer: &str) -> String {
    let either = |sync: &str, task: &str| format!("if [ -n \"$GIT_DELIVERY_SYNC\" ]; then\n{sync}\nelse\n{task}\nfi");
    agent(world, &either(fixer, &format!("ls > $HOME/seen; {WORK}")), &either(reviewer, APPROVE))
}

#[test]
fn new_work_is_built_on_what_the_default_branch_has_got_meanwhile() {
    let world = World::new();
    let app = behind(&world, "true", "news");
    fleet(&app, &[], &resolver(&world, "exit 1", "exit 1")).code(0).says("synced");
    assert!(world.folder("home").read("seen").contains("news"));
    assert_eq!((calls(&world, "fixer"), landed(&world, "B")), (0, 1));
}

#[test]
fn a_conflict_that_a_person_has_begun_to_resolve_is_left_to_them_and_one_that_they_only_saw_is_not() {
    for (action, winner) in [
        ("echo person > A.txt", "person"),
        ("git checkout -q --ours A.txt; git commit -qam Mine", "A"),
        ("touch test.log", "agent"),
        ("git merge --abort", "agent"),
    ] {
        let world = World::new();
        let app = behind(&world, "true", "A.txt");
        let agent = resolver(&world, "echo agent > A.txt", APPROVE);
        app.run(&["run", "sync"]).code(2);
        Outcome::wait(app.cd("../app.worktrees/_sync.r").command("sh").args(["-ec", action]).spawn().unwrap()).code(0);
        if winner != "agent" {
            fleet(&app, &[], &agent).code(2).says("begun to resolve");
            app.json(&["run", "sync"]);
        }
        fleet(&app, &[], &agent).code(0);
        assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), winner, "{action}");
    }
}

#[test]
fn an_agent_resolves_a_conflict_and_the_reviewer_and_verify_each_send_it_back() {
    let world = World::new();
    let app = behind(&world, "! grep -qs bad A.txt", "A.txt");
    let fixer = "case $N in 1) echo sloppy;; 2) echo bad;; *) echo both;; esac > A.txt; touch glue";
    let reviewer = "if grep -q sloppy A.txt; then echo 'Changes: keep both sides'; else echo Approved.; fi";
    fleet(&app, &[], &resolver(&world, fixer, reviewer)).code(0);

    let home = world.folder("home");
    assert!(home.read(".fixer.1").contains("A.txt: both sides changed it"));
    assert!(home.read(".fixer.2").contains("keep both sides") && home.read(".fixer.3").contains("`verify` failed"));
    let review = home.read(".reviewer.1");
    assert!(review.contains("+sloppy") && review.contains("-=======") && !review.contains("ledger/"), "{review}");
    assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), "both");
    assert!(!app.git(&["worktree", "list"]).contains("sync"));
    app.json(&["run", "promote"]);
}

#[test]
fn a_conflict_that_no_attempt_resolves_stops_new_work_until_a_person_syncs() {
    let world = World::new();
    let app = behind(&world, "true", "A.txt");
    let agent = resolver(&world, "true", APPROVE);
    let base = world.store().rev("integration/r");
    fleet(&app, &[], &agent).code(2).says("conflict markers").says("`git delivery run sync r`");
    assert_eq!((calls(&world, "fixer"), calls(&world, "B "), world.store().rev("integration/r")), (3, 0, base));
    assert_eq!(morning::concerns(&world.peer(&app, "other")), ["stalled: git delivery run sync r"]);
    app.run(&["run", "sync"]).code(2).says("conflict in A.txt");
    app.write("A.txt", "A\n").publish("Agree with the run");
    fleet(&app, &[], &agent).code(0);
    assert_eq!(morning::concerns(&app), ["promotion: git delivery run promote r"]);
}

#[test]
fn an_agents_resolution_may_not_change_the_policy() {
    let world = World::new();
    let app = behind(&world, "true", "A.txt");
    let agent = resolver(&world, "echo both > A.txt; echo '{}' > .delivery/policy.json", APPROVE);
    fleet(&app, &[], &agent).code(2).says(".delivery/policy.json");
    assert!(world.store().git(&["show", "integration/r:.delivery/policy.json"]).contains("verify"));
}

#[test]
fn a_red_default_branch_is_reported_once_and_costs_no_agent() {
    let world = World::new();
    let app = behind(&world, "! grep -qs theirs A.txt", "A.txt");
    let events = fleet(&app, &["--json"], &resolver(&world, "exit 1", "exit 1")).code(0).stdout;
    assert_eq!(events.matches("main itself is red").count(), 1);
    assert_eq!((calls(&world, "fixer"), landed(&world, "B")), (0, 1));
}

#[test]
fn a_sync_that_mends_a_red_base_lets_the_waiting_task_land() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"verify": "test -e mended"}));
    let agent = agent(&world, WORK, APPROVE);
    fleet(&app, &[], &agent).code(2).says("is red");
    app.write("mended", "").publish("Mend it");
    fleet(&app, &[], &agent).code(0);
    assert_eq!((calls(&world, "A builder"), landed(&world, "A")), (1, 1));
}

#[test]
fn an_interrupt_ends_the_resolver_and_the_next_fleet_goes_on_from_its_work() {
    let world = World::new();
    let app = behind(&world, "true", "A.txt");
    let fixer = "if [ $N = 1 ]; then echo both > A.txt; echo $$ > $HOME/pid; sleep 600; fi";
    let agent = resolver(&world, fixer, APPROVE);
    let child = spawn(&app, &[], &agent);
    wait_until("the agent is at work", || world.folder("home").exists("pid"));
    signal(&world, "INT", child.id());
    Outcome::wait(child).code(2).says("interrupted").never_says("A person runs");
    assert!(!is_running(&world, "pid"));
    fleet(&app, &[], &agent).code(0);
    assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), "both");
}

#[test]
fn a_reverted_task_is_left_alone_until_it_is_retried_and_then_lands_again() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let agent = agent(&world, "test -e A.txt || echo work > A.txt", APPROVE);
    fleet(&app, &[], &agent).code(0);
    app.json(&["revert", "A", "--reason", "too early"]);
    fleet(&app, &[], &agent).code(2).says("too early");
    assert_eq!((calls(&world, "A "), world.store().rev("integration/r:A.txt")), (2, None));
    app.json(&["retry", "A"]);
    fleet(&app, &[], &agent).code(0);
    assert!(world.folder("home").read("A.builder.2").contains("too early"));
    assert!(world.store().rev("integration/r:A.txt").is_some());
}

#[test]
fn a_syncs_agent_that_crashes_with_a_question_mark_is_tried_again() {
    let world = World::new();
    let app = behind(&world, "true", "A.txt");
    let fixer = "[ $N = 1 ] && echo 'Connection lost. Retry?' && exit 1; echo both > A.txt";
    fleet(&app, &[], &resolver(&world, fixer, APPROVE)).code(0);
    assert_eq!(calls(&world, "fixer"), 2);
}

#[test]
fn a_fleet_that_goes_on_despite_a_red_default_branch_is_no_longer_stalled() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B:A", "C:B"], &json!({ "verify": "! test -e red" }));
    let agent = resolver(&world, "true", APPROVE);
    fleet(&app, &["--max-tasks", "1"], &agent);
    app.write("A.txt", "theirs\n").publish("Move on");
    fleet(&app, &[], &agent).code(2);
    assert_eq!(morning::concerns(&app), ["stalled: git delivery run sync r"]);
    app.write("red", "").publish("Break it");
    fleet(&app, &["--max-tasks", "1"], &agent);
    assert_eq!((landed(&world, "B"), morning::concerns(&app)), (1, vec![]));
}
