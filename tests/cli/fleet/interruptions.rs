//! Signals, kills, lost claims, short leases and outages.

use super::*;

/// Leaves a draft, then says nothing until `$HOME/go` exists.
const PATIENT: &str = "echo draft >> $T.txt; echo $$ > $HOME/pid.new; mv $HOME/pid.new $HOME/pid; until [ -e $HOME/go ]; do sleep 0.05; done";

fn under_way(world: &World, app: &Dir) -> (Child, String) {
    let agent = agent(world, PATIENT, APPROVE);
    let fleet = spawn(app, &[], &agent);
    wait_until("the agent is at work", || world.folder("home").exists("pid"));
    (fleet, agent)
}

#[test]
fn ctrl_c_stops_the_agents_keeps_their_work_and_releases() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let (running, agent) = under_way(&world, &app);
    fleet(&app, &[], &agent).code(2).says("another fleet");
    // Twice, as under `git delivery` on a terminal.
    signal(&world, "INT", format!("{0} {0}", running.id()));
    Outcome::wait(running).code(2).says("interrupted");
    let record = app.json(&["show", "A"])["record"].clone();
    assert_eq!(
        (&record["state"], &record["handoff"]["head"], is_running(&world, "pid")),
        (&json!("released"), &json!(world.store().rev("task/a")), false)
    );

    world.folder("home").write("go", "");
    fleet(&world.peer(&app, "elsewhere"), &[], &agent).code(0);
    assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), "draft\ndraft");
}

/// Once `$HOME/busy` exists, a rival gets in ahead of each push to the journal, and leaves a line in that file.
const RIVAL: &str = r#"J=refs/heads/delivery/journal
grep -q $J && [ -e $HOME/busy ] || exit 0
unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES
git update-ref $J $(git commit-tree -p $J -m Rival $J^{tree}) && echo won >> $HOME/busy"#;

#[test]
fn ctrl_c_ends_a_fleet_whose_write_keeps_losing_to_a_rival() {
    let ask_once = "[ $N = 1 ] && echo 'Changes: more' || echo Approved.";
    let get_busy = "[ -e $HOME/calm ] || touch $HOME/busy";
    let with_verify = json!({"verify": "true"});
    for (write, policy, builder, reviewer) in [
        ("merge", json!({}), WORK.to_owned(), format!("{get_busy}; {APPROVE}")),
        ("approval", with_verify, WORK.to_owned(), format!("{get_busy}; {APPROVE}")),
        ("verified merge", json!({"verify": get_busy}), WORK.to_owned(), APPROVE.to_owned()),
        ("request for changes", json!({}), format!("echo $R $N >> more; {WORK}"), format!("{get_busy}; {ask_once}")),
        (
            "submission",
            json!({}),
            format!("[ $R = builder ] || {get_busy}; echo $R $N >> more; {WORK}"),
            ask_once.into(),
        ),
    ] {
        let world = World::new();
        let (app, home) = (project(&world, Transport::Path, &["A"], &policy), world.folder("home"));
        world.store().script("hooks/pre-receive", RIVAL);
        let agent = agent(&world, &builder, &reviewer);
        let running = spawn(&app, &[], &agent);
        let losses = || if home.exists("busy") { home.read("busy").lines().count() } else { 0 };
        wait_until("the rival has won twice", || losses() >= 2);
        signal(&world, "INT", running.id());
        let before = losses();
        Outcome::wait(running).code(2).says("interrupted");
        // A merge that has failed is followed by a write of its approval.
        assert!(losses() - before <= 12, "the {write} was tried {} more times", losses() - before);
        let record = app.json(&["show", "A"])["record"].clone();
        assert_eq!(
            (&record["state"], &record["handoff"]["head"]),
            (&json!("released"), &json!(app.rev("task/a"))),
            "after the {write}"
        );

        home.write("calm", "");
        std::fs::remove_file(home.path.join("busy")).unwrap();
        fleet(&app, &[], &agent).code(0);
        assert_eq!(landed(&world, "A"), 1, "after the {write}");
    }
}

#[test]
fn after_a_kill_the_same_command_waits_for_the_agent_that_still_runs() {
    for kill_supervisor in [false, true] {
        let world = World::new();
        let (app, home) = (plain(&world, Transport::Path, &["A"]), world.folder("home"));
        let (mut running, agent) = under_way(&world, &app);
        running.kill().unwrap();
        running.wait().unwrap();
        if kill_supervisor {
            let supervisor =
                home.command("ps").args(["-o", "ppid=", "-p", home.read("pid").trim()]).output().unwrap().stdout;
            signal(&world, "KILL", String::from_utf8(supervisor).unwrap().trim());
        }
        let again = spawn(&app, &[], &agent);
        std::thread::sleep(Duration::from_millis(1500));
        assert_eq!((calls(&world, "builder"), is_running(&world, "pid")), (1, true));
        home.write("go", "");
        Outcome::wait(again).code(0);
        // With no supervisor, nobody saw how the first attempt ended.
        assert_eq!((calls(&world, "builder"), landed(&world, "A")), (1 + usize::from(kill_supervisor), 1));
        assert_eq!(app.json(&["show", "A"])["record"]["epoch"], 1);
    }
}

#[test]
fn an_agent_whose_claim_is_lost_is_stopped() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let (running, _) = under_way(&world, &app);
    world.peer(&app, "other").at(crate::task::LATER).json(&[
        "claim",
        "A",
        "--run",
        "r",
        "--worker",
        "bob",
        "--takeover",
        "--reason",
        "mine now",
    ]);
    Outcome::wait(running).code(2).says("somebody else");
    assert_eq!((is_running(&world, "pid"), world.store().rev("task/a")), (false, None));
}

#[test]
fn a_quiet_agent_has_its_lease_renewed_and_is_stopped_when_nobody_renews_it() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"leases": {"taskHours": 0.0017}}));
    let (mut running, _) = under_way(&world, &app);
    wait_until("the lease is renewed twice", || {
        world.store().git(&["log", "--format=%s", "claims/a"]).matches("renews").count() >= 2
    });
    running.kill().unwrap();
    running.wait().unwrap();
    wait_until("the supervisor stops the agent", || !is_running(&world, "pid"));
}

#[test]
fn a_promotion_under_a_working_fleet_ends_it_with_its_claims_released() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let (running, _) = under_way(&world, &app);
    app.run(&["run", "promote", "r"]).code(0).says("work on A is unfinished");
    Outcome::wait(running).code(2).says("start the fleet again");
    assert_eq!(
        (app.json(&["show", "A"])["availability"].clone(), is_running(&world, "pid")),
        (json!("released"), false)
    );
    assert!(world.store().rev("task/a:A.txt").is_some());
}

#[test]
fn a_short_outage_is_ridden_out() {
    let world = World::new();
    let app = plain(&world, Transport::Daemon, &["A"]);
    let (home, agent) = (world.folder("home"), agent(&world, PATIENT, APPROVE));
    let mut command = app.command(crate::support::BINARY);
    command
        .args(["fleet", "--run", "r", "--", &agent])
        .stdout(std::fs::File::create(home.path.join("events")).unwrap());
    let running = command.spawn().unwrap();
    wait_until("the agent is at work", || home.exists("pid"));
    let (up, down) = (world.store().path, world.path().join("away"));
    std::fs::rename(&up, &down).unwrap();
    home.write("go", "");
    wait_until("its job meets the outage", || home.read("events").contains("A warning trying again"));
    std::fs::rename(&down, &up).unwrap();
    Outcome::wait(running).code(0);
    assert_eq!((calls(&world, "builder"), landed(&world, "A")), (1, 1));
}

/// Two fleets in two clones share one run, and are killed at random until the plan is done.
fn two_fleets_under_fire(tasks: usize) {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(6));
    let ids: Vec<String> = (0..tasks).map(|task| format!("T{task}")).collect();
    let specs: Vec<String> = (0..tasks)
        .map(|task| if task < 6 { ids[task].clone() } else { format!("T{task}:T{}", random.usize(..task - 3)) })
        .collect();
    let app = plain(&world, Transport::Daemon, &specs.iter().map(String::as_str).collect::<Vec<_>>());
    let builder = format!("mkdir $HOME/$T.busy || touch $HOME/twins; {WORK}; rmdir $HOME/$T.busy");
    let (agent, clones) = (agent(&world, &builder, APPROVE), ["one", "two"].map(|name| world.peer(&app, name)));
    let start = |clone: &Dir| {
        clone
            .command(crate::support::BINARY)
            .args(["fleet", "--run", "r", "--jobs", "3", "--", &agent])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    let (mut fleets, mut kills) = (clones.each_ref().map(start), 0);
    let merged = || world.store().try_git(&["ls-tree", "integration/r:ledger/tasks"]).stdout.lines().count();
    while merged() < tasks * 9 / 10 && kills < tasks {
        std::thread::sleep(Duration::from_millis(random.u64(100..1200)));
        let victim = random.usize(..2);
        fleets[victim].kill().unwrap();
        fleets[victim].wait().unwrap();
        (fleets[victim], kills) = (start(&clones[victim]), kills + 1);
    }
    fleets.into_iter().for_each(|fleet| drop(Outcome::wait(fleet)));
    // Each clone finishes what it holds; the last to do so finds the plan done.
    let last = [0, 1, 0].map(|clone| fleet(&clones[clone], &["--wait", "0"], &agent)).into_iter().last().unwrap();
    last.code(0);
    let subjects = world.store().git(&["log", "--merges", "--format=%s", "integration/r"]);
    assert!(kills > 0 && ids.iter().all(|id| subjects.matches(&format!("[{id}] ")).count() == 1), "{subjects}");
    assert!(!world.folder("home").exists("twins"));
    assert!(clones.iter().all(|clone| !clone.exists(".git/packed-refs.lock")));
    world.store().git(&["fsck", "--no-dangling"]);
}

#[test]
fn two_fleets_that_are_killed_at_random_merge_each_task_once() {
    two_fleets_under_fire(16);
}

#[test]
#[ignore = "takes a minute; .ci/checks/full-size runs it"]
fn two_fleets_that_are_killed_at_random_merge_each_of_a_hundred_tasks_once() {
    two_fleets_under_fire(100);
}

#[test]
fn uninstall_waits_for_a_fleet_and_for_an_agent_that_outlived_it() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let (mut running, agent) = under_way(&world, &app);
    app.run(&["uninstall"]).code(2).says("at work");
    running.kill().unwrap();
    running.wait().unwrap();
    app.run(&["uninstall"]).code(2).says("at work");
    world.folder("home").write("go", "");
    fleet(&app, &[], &agent).code(0);
    app.json(&["uninstall"]);
}
