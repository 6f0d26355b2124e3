//! Agents that crash, hang, say nothing, leave things behind, conflict and get rejected.

use super::*;

#[test]
fn a_task_that_keeps_failing_is_parked_after_three_attempts_and_the_rest_goes_on() {
    let cases = [
        ("echo out of cheese >&2; exit 7", "exited with code 7"),
        ("true", "made no change"),
        ("echo $$ > $HOME/pid; exec sleep 600", "timed out"),
    ];
    for (failure, why) in cases {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A", "B", "C:A"]);
        let flags: &[&str] = if why == "timed out" { &["--timeout", "3s", "--task", "A"] } else { &["--jobs", "1"] };
        fleet(&app, flags, &agent(&world, &format!("if [ $T = A ]; then {failure}; else {WORK}; fi"), APPROVE))
            .code(2)
            .says("Parked (1)");
        assert_eq!((calls(&world, "A "), calls(&world, "C ")), (3, 0));
        assert!(world.folder("home").read("A.builder.2").contains(why));
        let record = app.json(&["show", "A"])["record"].clone();
        assert!(record["state"] == "blocked" && record["parked"].as_str().unwrap().contains(why), "{record}");
        assert!(if why == "timed out" { !is_running(&world, "pid") } else { landed(&world, "B") == 1 });
    }
}

#[test]
fn an_agent_that_fails_everywhere_stops_the_fleet_and_parks_nothing() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B", "C", "D", "E", "F", "G"]);
    fleet(&app, &[], &agent(&world, "echo Please log in; exit 1", APPROVE))
        .code(2)
        .says("none was parked")
        .says("Please log in")
        .never_says("Parked");
    assert_eq!(calls(&world, "G "), 0);
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
}

#[test]
fn an_agent_that_breaks_during_the_night_gets_nothing_parked_though_it_did_well_before() {
    let after_the_others_have_failed = "until [ $(grep -c builder $HOME/calls) -ge 10 ]; do sleep 0.05; done; sleep 1";
    let once_it_is_under_way = "until [ -e $HOME/A.builder.1 ]; do sleep 0.05; done; [ $N = 1 ] && sleep 1";
    for (jobs, wait, failure) in [
        ("4", after_the_others_have_failed, &*format!("{once_it_is_under_way}; echo The token has expired; exit 1")),
        ("1", "true", "echo 'Your quota is spent. Will you upgrade?'"),
    ] {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A", "B", "C", "D", "E", "F"]);
        let builder = format!("if [ $T = A ]; then {wait}; {WORK}; else {failure}; fi");
        fleet(&app, &["--jobs", jobs], &agent(&world, &builder, APPROVE))
            .code(2)
            .says("none was parked")
            .never_says("Parked");
    }
}

#[test]
fn a_setup_that_fails_on_the_base_too_parks_nothing() {
    let world = World::new();
    let app = project(
        &world,
        Transport::Embedded,
        &["A", "B", "C"],
        &json!({"setup": "test ! -e $HOME/down", "verify": "true"}),
    );
    let agent = agent(&world, &format!("[ $T = A ] && touch $HOME/down; {WORK}"), APPROVE);
    fleet(&app, &["--task", "A"], &agent).code(2).never_says("Parked");
    fleet(&app, &[], &agent).code(2).never_says("Parked");
    std::fs::remove_file(world.path().join("home/down")).unwrap();
    fleet(&app, &[], &agent).code(0);
}

#[test]
fn a_setup_that_fails_for_some_seconds_costs_no_task() {
    let world = World::new();
    let setup = "echo >> $HOME/tries; [ $(wc -l < $HOME/tries) -gt 4 ]";
    let app = project(&world, Transport::Embedded, &["A"], &json!({ "setup": setup }));
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
}

#[test]
fn stuck_parks_with_the_reason_and_keeps_the_work() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let agent =
        agent(&world, r"echo half > half.txt; printf '\033[1mStuck: needs a key\033[0m\r\n\n'; echo bye >&2", APPROVE);
    fleet(&app, &[], &agent).code(2);
    fleet(&app, &[], &agent).code(2);
    assert_eq!(
        (app.json(&["show", "A"])["record"]["handoff"]["blocker"].clone(), calls(&world, "A ")),
        (json!("needs a key"), 1)
    );
    assert!(world.store().rev("task/a:half.txt").is_some());
}

#[test]
fn leftovers_are_committed_under_the_rules_and_commits_are_normalized() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let first = "echo 1 > a.txt; git add -A; git commit -q --author 'Bot <noreply@anthropic.com>' -m Work -m 'Co-authored-by: Bot <noreply@anthropic.com>'; echo X=1 > .env; echo 2 > b.txt";
    fleet(&app, &[], &agent(&world, first, APPROVE)).code(0).says(".env (may hold credentials)");
    let history = world.store().git(&["log", "--name-only", "--format=%ae %B", "main..integration/r"]);
    assert!(history.contains("b.txt") && !history.contains("anthropic") && !history.contains(".env"), "{history}");
}

#[test]
fn the_reviewer_starts_only_when_the_builders_children_are_gone() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let builder = format!(
        "{WORK}; (trap '' TERM; touch $HOME/up; while :; do sleep 0.05; date +%N > $HOME/beat; done) & echo $! > $HOME/pid; until [ -e $HOME/up ]; do sleep 0.01; done"
    );
    let reviewer = "case $(ps -o stat= -p $(cat $HOME/pid)) in ''|Z*) echo Approved.;; *) echo 'Changes: it is still running';; esac";
    fleet(&app, &[], &agent(&world, &builder, reviewer)).code(0);
    assert_eq!((calls(&world, "fixer"), is_running(&world, "pid")), (0, false));
}

#[test]
fn findings_go_to_a_fixer_and_three_rejections_park_the_task() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    let reviewer = r#"[ $T$N = A2 ] && echo Approved. || echo "Changes: fault $N of $T""#;
    fleet(&app, &[], &agent(&world, "echo $R$N >> $T.txt", reviewer)).code(2).says("3 failed review rounds");
    assert!(world.folder("home").read("A.fixer.1").contains("fault 1 of A"));
    assert_eq!(([landed(&world, "A"), landed(&world, "B")], calls(&world, "B reviewer")), ([1, 0], 3));
}

#[test]
fn only_a_clear_approval_from_a_reviewer_that_changed_nothing_counts() {
    for reviewer in [
        "echo Approved, mostly",
        "echo Approved.; echo but",
        "echo Approved.; exit 1",
        "echo tweak >> A.txt; echo Approved.",
        "git commit -q --allow-empty -m Mine; echo Approved.",
    ] {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A"]);
        fleet(&app, &[], &agent(&world, WORK, reviewer)).code(2).says("Parked (1)");
        assert_eq!(
            (landed(&world, "A"), calls(&world, "reviewer"), app.git(&["log", "--format=%s", "main..task/a"])),
            (0, 3, "Do A".to_owned()),
            "{reviewer}"
        );
    }
}

#[test]
fn no_change_closes_a_task_once_the_reviewer_agrees_as_with_a_follow_up() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B:A"]);
    app.json(&["edit", "B", "--parent", "A", "--push"]);
    let builder = format!("if [ -e $T.txt ]; then echo 'Done. No change: it is all there'; else {WORK}; fi");
    let reviewer = "[ $T$N = A2 ] && echo 'Changes: look again' || echo Approved.";
    fleet(&app, &[], &agent(&world, &builder, reviewer)).code(0).says("closed");
    let home = world.folder("home");
    assert!(home.read("A.reviewer.2").contains("it is all there") && home.read("A.builder.3").contains("look again"));
    assert!(world.store().git(&["show", "integration/r:ledger/tasks/a.md"]).contains("status: complete"));
}

#[test]
fn a_conflict_and_a_failed_verify_come_back_to_a_fixer_in_its_worktree() {
    let world = World::new();
    let app = project(
        &world,
        Transport::Path,
        &["A", "B", "C"],
        &json!({"verify": "test ! -e broken || { echo it is broken; false; }"}),
    );
    let builder = r#"case $R$T$N in
        builderC1) touch broken;;
        builder*) echo $T > same.txt; touch $HOME/$T.up; until [ -e $HOME/A.up -a -e $HOME/B.up ]; do sleep 0.05; done;;
        fixerC1) rm broken; touch mended;;
        fixer?1) git commit -qam 'Pretend';;
        *) grep -v '^[<=>]' same.txt | sort > both; mv both same.txt;;
        esac"#;
    fleet(&app, &["--jobs", "3"], &agent(&world, builder, APPROVE))
        .code(0)
        .says("conflict markers are still in same.txt");
    assert_eq!(world.store().git(&["show", "integration/r:same.txt"]), "A\nB");
    assert!(world.folder("home").read("C.fixer.1").contains("it is broken"));
}

#[test]
fn a_builders_own_approval_does_not_replace_the_reviewer() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    fleet(
        &app,
        &[],
        &agent(&world, &format!("{WORK}; git delivery submit; git delivery update --reviewed HEAD"), APPROVE),
    )
    .code(0);
    assert_eq!(calls(&world, "reviewer"), 1);
}

#[test]
fn what_setup_wrote_and_an_inner_repository_are_not_work_to_merge() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A", "B"], &json!({"setup": "echo 1 > generated"}));
    let builder = "[ $T = A ] || { git init -q lib && cd lib && git commit -q --allow-empty -m Inner; }";
    fleet(&app, &[], &agent(&world, builder, APPROVE))
        .code(2)
        .says("made no change")
        .says("lib is a git repository")
        .says("Parked (2)");
    assert_eq!(calls(&world, "reviewer"), 0);
}

#[test]
fn the_users_pre_push_hook_runs_in_the_worktree_and_its_refusal_goes_to_the_agent() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.script(".git/hooks/pre-push", "if [ -e unformatted ]; then echo run the formatter >&2; exit 1; fi");
    fleet(&app, &[], &agent(&world, &format!("[ $N = 1 ] && touch unformatted || rm unformatted; {WORK}"), APPROVE))
        .code(0);
    assert!(world.folder("home").read("A.builder.2").contains("run the formatter"));
}

#[test]
fn a_secret_at_the_place_where_a_reason_is_cut_leaves_no_part_behind() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let stuck = format!("echo Stuck: {} ghp_{}", "x".repeat(965), "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    fleet(&app, &[], &agent(&world, &stuck, APPROVE)).code(2);
    app.run(&["--json", "show", "A"]).code(0).says("x [secret]").never_says("a1B2c3");
}

#[test]
fn changes_that_a_person_asks_for_during_the_review_go_to_a_fixer() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let reviewer = "[ $N != 1 ] || git delivery review A --worker rita --changes --finding unsafe; echo Approved.";
    fleet(&app, &[], &agent(&world, "echo $R >> $T.txt", reviewer)).code(0);
    assert!(world.folder("home").read("A.fixer.1").contains("unsafe"));
    assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), "builder\nfixer");
}

#[test]
fn a_missing_program_at_the_start_of_a_line_for_the_shell_costs_no_agent() {
    for (verify, code) in [("no-such-program test && true", 2), ("cd . && true", 0), ("no-such-program || true", 0)] {
        let world = World::new();
        let app = project(&world, Transport::Embedded, &["A"], &json!({ "verify": verify }));
        fleet(&app, &["--dry-run"], &agent(&world, WORK, APPROVE)).code(code);
    }
}

#[test]
fn what_verify_has_left_in_the_background_is_ended_and_what_setup_has_is_not() {
    let world = World::new();
    let policy = json!({
        "setup": "sleep 5 & echo $! > $HOME/database",
        "verify": "kill -0 $(cat $HOME/database) && { set -m; sleep 60 & echo $! > $HOME/server; }",
    });
    let app = project(&world, Transport::Embedded, &["A"], &policy);
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
    assert!(!is_running(&world, "server"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_fleet_goes_on_when_its_program_is_replaced() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let copy = world.folder("home").path.join("git-delivery").display().to_string();
    assert!(app.command("cp").args([crate::support::BINARY, &copy]).status().unwrap().success());
    let agent = agent(&world, &format!("rm {copy}; {WORK}"), APPROVE);
    Outcome::wait(app.command(&copy).args(["fleet", "--run", "r", "--", &agent]).spawn().unwrap()).code(0);
    assert_eq!(landed(&world, "A"), 1);
}
