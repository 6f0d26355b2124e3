//! Whole plans, their scope, and what is checked before any claim.

use super::*;

#[test]
fn a_plan_is_taken_to_a_reviewed_base_and_the_default_branch_stays() {
    for transport in [Transport::Embedded, Transport::Daemon] {
        let world = World::new();
        let app = project(&world, transport, &["A", "B", "C:A,B"], &json!({"verify": "ls *.txt"}));
        let before = world.store().rev("main");
        let builder = format!(
            "[ $T != C ] || cat A.txt B.txt || exit 1; env | grep ^GIT_DELIVERY_ > $HOME/$T.env; echo private musing; {WORK}"
        );
        let outcome = fleet(&app, &["--json"], &agent(&world, &builder, APPROVE)).code(0);
        let events: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let summary = events.last().unwrap();
        assert_eq!(
            (&summary["merged"], &summary["promote"]),
            (&json!(["A", "B", "C"]), &json!("git delivery run promote r"))
        );
        assert_eq!((["A", "B", "C"].map(|id| landed(&world, id)), world.store().rev("main")), ([1; 3], before));

        let home = world.folder("home");
        assert!(
            ["TASK=C", "EPOCH=1", "RUN=r", "ROLE=builder", "WORKER=fleet-"]
                .iter()
                .all(|variable| home.read("C.env").contains(variable))
        );
        assert!(home.read("C.builder.1").contains("# C: Task C"));
        let review = home.read("C.reviewer.1");
        assert!(
            review.contains("+++ b/C.txt") && !review.contains("musing") && !review.contains("b/A.txt"),
            "{review}"
        );
        let logs = app.json(&["show", "C"])["logs"].clone();
        assert!(logs.as_array().unwrap().iter().any(|log| app.read(log.as_str().unwrap()).contains("private musing")));
        assert!(!app.git(&["worktree", "list"]).contains("task/"));
        app.run(&["log", "C"]).code(0).says("reviewer approves C").says("retired");
        app.json(&["run", "promote", "r"]);
        assert_eq!(merges(&world.store(), "main", "C"), 1);
    }
}

#[test]
fn a_task_costs_at_most_four_pushes() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B:A", "C:B"]);
    world.store().script("hooks/pre-receive", "echo >> pushes");
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
    assert!(world.store().read("pushes").lines().count() <= 12);
}

#[test]
fn nothing_is_claimed_with_a_missing_program_a_bot_author_or_no_check_at_all() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let (agent, before) = (agent(&world, WORK, APPROVE), world.store().git(&["for-each-ref"]));
    fleet(&app, &[], "no-such-agent").code(1).says("not found");
    fleet(&app, &["--reviewer", "no-such-reviewer --strict"], &agent).code(1).says("no-such-reviewer");
    fleet(&app, &["--no-review"], &agent).code(2).says("verify");
    fleet(&app.with_env("GIT_AUTHOR_EMAIL", "noreply@anthropic.com"), &[], &agent).code(2).says("maintainer");
    fleet(&app, &["--dry-run"], &agent).code(0).says("A  Task A");
    assert_eq!((world.store().git(&["for-each-ref"]), calls(&world, "")), (before, 0));
}

#[test]
fn the_same_command_resumes_its_run_and_flags_narrow_what_it_takes() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B", "C", "D"]);
    app.json(&["edit", "D", "--lane", "escalated", "--push"]);
    let usual = agent(&world, WORK, APPROVE);
    let senior = world
        .folder("home")
        .script("senior", r#"[ $GIT_DELIVERY_ROLE = reviewer ] && echo Approved. || printf %s "$1" > senior.txt"#)
        .path
        .join("senior");
    app.git(&["config", "delivery.lane.escalated.agent", &format!("{} '$(x) {{prompt}}'", senior.display())]);
    let run = |flags: &[&str]| app.run(&[&["fleet"], flags, &["--", &usual]].concat());
    run(&["--task", "B"]).code(0);
    run(&["--lane", "normal", "--max-tasks", "1"]).code(2).says("2 tasks merged");
    assert_eq!(["A ", "B ", "C "].map(|task| calls(&world, task)), [2, 2, 0]);
    run(&[]).code(0).says("4 tasks merged");
    app.json(&["run", "promote"]);
    assert!(app.read("senior.txt").starts_with("$(x) You are working") && calls(&world, "D ") == 0);
}

#[test]
fn no_merge_leaves_approved_work_to_people_and_no_review_is_recorded_as_such() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B:A"], &json!({"verify": "true"}));
    let agent = agent(&world, WORK, APPROVE);
    fleet(&app, &["--no-merge"], &agent).code(2).says("waits for `git delivery merge A`");
    assert_eq!((landed(&world, "A"), app.json(&["show", "A"])["status"].clone()), (0, json!("in-review")));
    app.json(&["merge", "A"]);
    fleet(&app, &["--no-review"], &agent).code(0);
    assert_eq!(calls(&world, "B reviewer"), 0);
    assert!(world.store().git(&["show", "integration/r:ledger/tasks/b.md"]).contains("with no review"));
}

#[test]
fn tasks_with_one_exclusive_resource_never_run_together_and_a_persons_claim_is_left_alone() {
    let world = World::new();
    let mut graph = graph(&["A", "B", "C", "D"]);
    (0..3).for_each(|task| graph["tasks"][task]["shared"] = json!([{"resource": "RES-staging", "mode": "exclusive"}]));
    let app = world.project(Transport::Path, &graph);
    app.json(&["claim", "D", "--worker", "alice"]);
    let builder = format!(
        "mkdir $HOME/staging || touch $HOME/clash; git delivery show RES-staging | grep -q 'held by fleet-' || touch $HOME/clash; sleep 0.2; rmdir $HOME/staging; {WORK}"
    );
    fleet(&app, &["--jobs", "3"], &agent(&world, &builder, APPROVE))
        .code(2)
        .says("3 tasks merged")
        .says("held by alice");
    assert!(!world.folder("home").exists("clash"));
    assert_eq!(app.json(&["show", "RES-staging"])["availability"], "released");
}

#[test]
fn the_demo_has_a_review_round_and_a_conflict_and_merges_everything() {
    let world = World::new();
    let here = world.folder("here").worker("somebody");
    here.run(&["demo", "book"])
        .code(0)
        .says("still has a TODO")
        .says("conflict with integration/demo in menu.md")
        .says("8 tasks merged");
    let menu = here.cd("book").git(&["show", "integration/demo:menu.md"]);
    assert!(menu.contains("baguette") && menu.contains("focaccia") && !menu.contains("<<<"), "{menu}");
    here.run(&["demo", "book"]).code(1).says("not empty");
}

#[test]
fn a_push_rate_puts_changes_together() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B", "C", "D", "E", "F"]);
    world.store().script("hooks/post-receive", "date +%s >> pushes");
    fleet(&app, &["--jobs", "6", "--push-rate", "60"], &agent(&world, WORK, APPROVE)).code(0);
    let times: Vec<u64> = world.store().read("pushes").lines().map(|time| time.parse().unwrap()).collect();
    // Alone, they would take three pushes each and two for the run.
    assert!(times.len() < 20 && times.windows(2).all(|pair| pair[0] < pair[1]), "{times:?}");
}

#[test]
fn a_fleet_says_when_nothing_is_verified() {
    let world = World::new();
    let (app, agent) = (plain(&world, Transport::Path, &["A"]), agent(&world, WORK, APPROVE));
    app.write_json(".delivery/policy.json", &json!({"verify": "true"})).commit("Check merges");
    fleet(&app, &["--dry-run"], &agent).code(0).says("origin/main has no `verify`").says("in this checkout");
    fleet(&app, &[], &agent).code(0).says("merges are not checked");
    app.run(&["review", "A", "--approve"]).code(2).says("already merged");
    app.publish("Publish the check");
    fleet(&app, &[], &agent).code(0).never_says("not checked");
    app.run(&["run", "promote"]).code(0).says("origin/main is at").says("git pull");
}

#[test]
fn an_import_closes_no_task_that_is_merged_in_an_open_run() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &[]);
    let import = |list: &str| app.write("TODO.md", list).run(&["import", "TODO.md", "--push"]).code(0);
    import("- [ ] Keep\n- [ ] Undo\n");
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
    import("- [-] Keep\n- [x] Undo\n").says("a run has merged it");
    app.json(&["revert", "undo"]);
    app.json(&["run", "promote"]);
    assert_eq!(["keep", "undo"].map(|id| app.json(&["show", id])["stage"].clone()), ["done", "parked"]);
}

#[test]
fn a_fleet_with_nothing_to_do_outside_another_clones_run_opens_no_second_one() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B:A"]);
    let agent = agent(&world, &format!("[ $T$N = B1 ] && echo 'Stuck: which port?' && exit; {WORK}"), APPROVE);
    fleet(&app, &[], &agent).code(2);
    let other = world.peer(&app, "other");
    other.json(&["answer", "B", "8080"]);
    other.run(&["fleet", "--", &agent]).code(2).says("add `--run r`");
    assert_eq!(
        world.store().git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/integration"]),
        "integration/r"
    );
    fleet(&other, &[], &agent).code(0);
}

#[test]
fn a_dry_run_names_no_task_whose_resource_somebody_else_has() {
    let world = World::new();
    let mut plan = graph(&["A", "B"]);
    plan["tasks"][0]["shared"] = json!([{"resource": "RES-staging", "mode": "exclusive"}]);
    let app = world.project(Transport::Embedded, &plan);
    app.json(&["claim", "B", "--worker", "bob"]);
    let starts = || app.json(&["fleet", "--dry-run", "--", "true"])["wouldStart"].as_array().unwrap().len();
    assert_eq!(starts(), 1);
    app.json(&["claim", "RES-staging", "--task", "B", "--worker", "bob"]);
    assert_eq!(starts(), 0);
}

#[test]
fn no_edit_gives_a_new_part_to_a_task_that_a_run_has_completed() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["B"]);
    app.write("TODO.md", "- [ ] One\n").json(&["import", "TODO.md", "--push"]);
    fleet(&app, &["--task", "one"], &agent(&world, WORK, APPROVE)).code(0);
    app.write("TODO.md", "- [ ] One\n  - [ ] Late\n");
    for edit in [&["add", "Late", "--parent", "one"][..], &["edit", "B", "--parent", "one"], &["import", "TODO.md"]] {
        for flags in [&[][..], &["--push"]] {
            app.run(&[edit, flags].concat()).code(1).says("the run r has completed it");
        }
    }

    // By hand it cannot be stopped, and the way back is named.
    let mut graph: Value = serde_json::from_str(&app.read(".delivery/graph.json")).unwrap();
    graph["tasks"][0]["parent"] = json!("one");
    graph["tasks"][1]["complete"] = json!(["B"]);
    app.write_json(".delivery/graph.json", &graph).publish("Add a part");
    app.run(&["run", "promote"]).code(1).says("--unset parent --push");
    app.json(&["edit", "B", "--unset", "parent", "--push"]);
    app.json(&["run", "promote"]);
}
