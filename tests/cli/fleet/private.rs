//! `fleet --do`: the same fleet over a private store.

use super::*;

/// Leaves a draft, then says nothing until `$HOME/go` exists.
const PATIENT: &str = "echo draft >> $T.txt; echo $$ > $HOME/pid.new; mv $HOME/pid.new $HOME/pid; until [ -e $HOME/go ]; do sleep 0.05; done";

fn spawn_do(app: &Dir, flags: &[&str], agent: &str) -> Child {
    app.spawn(&[&["fleet"], flags, &["--", agent]].concat())
}

fn fleet_do(app: &Dir, flags: &[&str], agent: &str) -> Outcome {
    Outcome::wait(spawn_do(app, flags, agent))
}

fn refs(repo: &Dir) -> String {
    repo.git(&["for-each-ref", "--format=%(refname)"])
}

fn killed_at_work(world: &World, app: &Dir) -> String {
    let agent = agent(world, PATIENT, APPROVE);
    let mut running = spawn_do(app, &["--do", "Write it"], &agent);
    wait_until("the agent is at work", || world.folder("home").exists("pid"));
    running.kill().unwrap();
    running.wait().unwrap();
    agent
}

#[test]
fn prompts_reach_the_branch_they_started_from_and_leave_nothing_else() {
    let world = World::new();
    let (app, home) = (world.repo("app"), world.folder("home"));
    app.git(&["remote", "add", "origin", &world.bare("origin", Transport::Path)]);
    app.publish("Publish");
    app.git(&["switch", "-qc", "feature"]);
    let start = app.write("feature.txt", "unpushed\n").commit("Begin the feature");
    app.write("README.md", "Edited.\n").write("notes.txt", "untracked\n");
    let state = || (refs(&app), app.git(&["status", "--porcelain"]), app.read(".git/config"));
    let (before, remote_before) = (state(), world.store().git(&["for-each-ref"]));

    let agent = agent(&world, &format!("git delivery show > $HOME/$T.shown || exit 1; {WORK}"), APPROVE);
    let check = "test -e feature.txt && ls > $HOME/checked";
    let flags = ["--do", "Add X\n\nIn detail.", "--do", "- Fix Y", "--verify", check];
    fleet_do(&app, &flags, &agent).code(0).says("uncommitted changes");
    assert!(home.read("DO.1.builder.1").contains("In detail.") && home.read("DO.2.shown").contains("Fix Y"));
    assert_eq!((app.rev("HEAD"), app.exists(".git/hooks")), (Some(start), false));
    assert_eq!(app.json(&["status"])["runs"][0]["merged"], json!(["DO.1", "DO.2"]));
    fleet_do(&app, &flags, &agent).code(0);
    assert_eq!((calls(&world, "builder"), calls(&world, "reviewer")), (2, 2));

    home.write("checked", "");
    app.run(&["run", "promote", "--pr"]).code(1).says("pushes nothing");
    assert_eq!(app.json(&["run", "promote"])["target"], "feature");
    assert_eq!(home.read("checked"), "DO.1.txt\nDO.2.txt\nREADME.md\nfeature.txt\n");
    assert_eq!((app.read("DO.2.txt"), state()), ("DO.2\n".to_owned(), before));
    assert_eq!(world.store().git(&["for-each-ref"]), remote_before);
    assert_eq!(app.git(&["log", "--full-history", "--format=%s", "--", "ledger", ".delivery"]), "");
    assert_eq!(app.git(&["worktree", "list"]).lines().count(), 1);
    assert!(!world.path().join("app.worktrees").exists());
    app.run(&["ready"]).code(1).says("no merged plan");
}

#[test]
fn beside_a_plan_it_uses_the_policys_check_and_leaves_the_plan_alone() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let policy = json!({ "verify": "touch $HOME/checked", "requireRun": true, "humanMerge": ["App"] });
    app.write_json(".delivery/policy.json", &policy).publish("Add a policy");
    app.json(&["init"]);
    app.json(&["run", "start", "r"]);
    let task = app.cd(app.json(&["start", "A", "--run", "r", "--worker", "alice"])["worktree"].as_str().unwrap());
    let remote_before = world.store().git(&["for-each-ref"]);

    fleet_do(&app, &["--do", "Add X"], &agent(&world, WORK, APPROVE)).code(0);
    assert!(world.folder("home").exists("checked"));
    app.run(&["show", "DO.1"]).code(0).says("--plan");
    assert_eq!(app.json(&["show", "A", "--plan", "."])["record"]["claimant"], "alice");
    assert_eq!(task.json(&["show"])["id"], "A");
    assert_eq!(app.json(&["check"])["tasks"], 1);
    app.run(&["run", "abort", "r"]).code(2);
    app.run(&["uninstall"]).code(2).says("private run");

    app.json(&["run", "promote"]);
    assert_eq!(app.git(&["diff", "--name-only", "origin/main", "main"]), "DO.1.txt");
    assert_eq!(world.store().git(&["for-each-ref"]), remote_before);
    app.run(&["show", "A"]).code(0).never_says("private");
}

#[test]
fn a_bare_fleet_resumes_after_a_kill() {
    let world = World::new();
    let app = world.repo("app");
    let agent = killed_at_work(&world, &app);
    assert_eq!(app.json(&["show", "DO.1"])["record"]["state"], "claimed");
    app.git(&["switch", "-qc", "other"]);
    fleet_do(&app, &["--do", "Something else"], &agent).code(2).says("started from main");

    world.folder("home").write("go", "");
    fleet_do(&app, &[], &agent).code(0);
    app.json(&["run", "promote"]);
    assert_eq!((app.git(&["show", "main:DO.1.txt"]).as_str(), calls(&world, "builder")), ("draft", 1));
    assert_eq!((refs(&app).as_str(), app.exists("DO.1.txt")), ("refs/heads/main\nrefs/heads/other", false));
}

#[test]
fn abort_stops_the_agent_of_a_killed_fleet_and_saves_its_work() {
    let world = World::new();
    let app = world.repo("app");
    killed_at_work(&world, &app);
    let saved = app.json(&["run", "abort"])["saved"][0].as_str().unwrap().to_owned();
    assert_eq!(app.git(&["show", &format!("{saved}:DO.1.txt")]), "draft");
    assert_eq!((refs(&app), is_running(&world, "pid")), (format!("{saved}\nrefs/heads/main"), false));
    app.run(&["ready"]).code(1).says("no merged plan");
}

#[test]
fn a_running_fleet_is_given_more_prompts_and_ends_with_an_abort() {
    let world = World::new();
    let app = world.repo("app");
    let agent = agent(&world, PATIENT, APPROVE);
    let running = spawn_do(&app, &["--do", "One", "--jobs", "1"], &agent);
    wait_until("the agent is at work", || world.folder("home").exists("pid"));
    fleet_do(&app, &["--do", "One"], &agent).code(2).says("another fleet");
    fleet_do(&app, &["--do", "One", "--do", "Two"], &agent).code(0).says("Added DO.2");
    app.run(&["run", "abort"]).code(0).says("Unmerged work stays on");
    Outcome::wait(running);
    assert_eq!((app.exists(".git/delivery/private.git"), is_running(&world, "pid")), (false, false));
}

#[test]
fn what_is_unfinished_outlives_a_promotion() {
    let world = World::new();
    let app = world.repo("app");
    let agent = agent(&world, WORK, APPROVE);
    fleet_do(&app, &["--do", "One", "--do", "Two", "--max-tasks", "1"], &agent);
    app.run(&["run", "promote"]).code(0).says("stays for DO.2");
    app.run(&["run", "promote"]).code(0).says("nothing more to promote");
    fleet_do(&app, &[], &agent).code(0);
    app.json(&["run", "promote"]);
    assert_eq!((app.exists("DO.1.txt"), app.exists("DO.2.txt"), refs(&app).as_str()), (true, true, "refs/heads/main"));
}

#[test]
fn the_usual_test_command_is_found_and_a_start_that_fails_leaves_no_store() {
    let world = World::new();
    let app = world.repo("app");
    let agent = agent(&world, WORK, APPROVE);
    app.write("Makefile", "test:\n\ttrue\n").commit("Add tests");
    fleet_do(&app, &["--do", "One", "--dry-run"], &agent).code(0).says("DO.1");
    fleet_do(&app, &["--do", "One"], "./no-such-agent").code(1).says("checked with: make test");
    fleet_do(&app, &["--do", " "], &agent).code(1);
    app.git(&["switch", "-q", "--detach"]);
    fleet_do(&app, &["--do", "One"], &agent).code(2).says("git switch -c");
    app.run(&["ready"]).code(1).says("no merged plan");
    assert_eq!((refs(&app).as_str(), calls(&world, "builder")), ("refs/heads/main", 0));
}

#[test]
fn it_is_steered_like_any_run_and_its_follow_ups_are_not_lost() {
    let world = World::new();
    let app = world.repo("app");
    let builder = format!(
        "if [ $T = DO.2 ] || [ $N = 1 ]; then echo 'Question: Which port?'; else {WORK}; echo 'Follow-up: Document the port'; fi"
    );
    let agent = agent(&world, &builder, APPROVE);
    fleet_do(&app, &["--do", "One", "--do", "Two"], &agent).code(2).says("Which port?");
    app.json(&["answer", "DO.1", "Use 8443"]);
    app.json(&["cancel", "DO.2", "--reason", "Not needed"]);
    fleet_do(&app, &[], &agent).code(0);
    app.run(&["diff"]).code(0).says("DO.1.txt");
    app.write("later.txt", "later\n").commit("Go on meanwhile");
    app.json(&["run", "sync"]);
    app.run(&["run", "promote"]).code(0).says("Follow-up: Document the port");
    assert_eq!((app.exists("DO.1.txt"), refs(&app).as_str()), (true, "refs/heads/main"));
}

#[test]
fn a_run_whose_branch_was_renamed_can_be_promoted_as_hinted_or_aborted() {
    for is_promoted in [true, false] {
        let world = World::new();
        let app = world.repo("app");
        fleet_do(&app, &["--do", "Write it"], &agent(&world, WORK, APPROVE)).code(0);
        app.git(&["branch", "-m", "trunk"]);
        app.run(&["run", "promote"]).code(1).says("`git branch main`");
        if is_promoted {
            app.git(&["branch", "main"]);
        }
        app.json(&["run", if is_promoted { "promote" } else { "abort" }]);
        assert_eq!(app.rev("main:DO.1.txt").is_some(), is_promoted);
        fleet_do(&app, &["--do", "Write more"], &agent(&world, WORK, APPROVE)).code(0);
    }
}

#[test]
fn it_lands_once_on_a_first_commit_that_was_amended_and_leaves_no_branch() {
    let world = World::new();
    let app = world.repo("app");
    app.git(&["config", "merge.conflictStyle", "diff3"]);
    app.write(".gitattributes", "list merge=union\n")
        .write("list", "first\n")
        .write("private.txt", "")
        .git(&["add", "."]);
    app.git(&["commit", "-q", "--amend", "--no-edit"]);
    fleet_do(&app, &["--do", "Add to it"], &agent(&world, "echo ours >> list", APPROVE)).code(0);
    app.git(&["rm", "-q", "private.txt"]);
    app.write("list", "first\ntheirs\n").git(&["commit", "-qa", "--amend", "--no-edit"]);
    app.run(&["run", "promote"]).code(0).never_says("Unmerged");
    assert_eq!((app.read("list").as_str(), app.exists("private.txt")), ("first\ntheirs\nours\n", false));
    assert_eq!(refs(&app), "refs/heads/main");
}

#[test]
fn a_base_that_was_tidied_away_can_be_made_again_as_hinted_or_aborted() {
    for aborts in [false, true] {
        let world = World::new();
        let app = world.repo("app");
        let stuck = agent(&world, "echo Stuck: no key", APPROVE);
        fleet_do(&app, &["--do", "Write it"], &stuck).code(2);
        let base = app.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/**/integration/*"]);
        app.git(&["branch", "-d", &base]);
        if aborts {
            app.json(&["run", "abort"]);
            assert_eq!(refs(&app), "refs/heads/main");
        } else {
            fleet_do(&app, &[], &stuck).code(1).says(&format!("`git branch {base} {}`", app.rev("HEAD").unwrap()));
        }
    }
}

#[test]
fn a_promotion_removes_the_worktree_of_a_sync_that_was_finished_from_inside_it() {
    let world = World::new();
    let app = world.repo("app");
    fleet_do(&app, &["--do", "Write it", "--run", "r"], &agent(&world, WORK, APPROVE)).code(0);
    app.write("DO.1.txt", "mine\n").commit("Write it too");
    app.run(&["run", "sync"]).code(2);
    app.cd("../app.worktrees/_sync.r").write("DO.1.txt", "both\n").run(&["run", "sync"]).code(0);
    app.run(&["run", "promote"]).code(0);
    assert_eq!((world.branches(), app.read("DO.1.txt")), ("main".to_owned(), "both\n".to_owned()));
    assert!(!world.path().join("app.worktrees").exists());
}
