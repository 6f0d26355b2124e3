//! A person steers a running fleet from another clone.

use super::*;

/// Leaves a draft and waits for ever, unless its prompt has the words `Go ahead`.
const HESITANT: &str = r#"if grep -q 'Go ahead' $HOME/$T.$R.$N; then echo final >> $T.txt; else
    echo draft >> $T.txt; echo $$ > $HOME/$T.new; mv $HOME/$T.new $HOME/$T.pid; exec sleep 600; fi"#;

fn wait_for_agent(world: &World, id: &str) {
    wait_until("the agent is at work", || world.folder("home").exists(&format!("{id}.pid")));
}

fn wait_for_stage(place: &Dir, id: &str, stage: &str) {
    wait_until(&format!("{id} is {stage}"), || place.json(&["show", id])["stage"] == stage);
}

#[test]
fn an_answer_or_a_retry_stops_the_agent_and_the_work_goes_on_with_the_words() {
    let cases: [(&[&str], &str); 3] = [
        (&["answer", "A", "Go ahead"], "draft\nfinal"),
        (&["retry", "A", "--note", "Go ahead"], "draft\nfinal"),
        (&["retry", "A", "--fresh", "--note", "Go ahead"], "final"),
    ];
    for (command, result) in cases {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let running = spawn(&app, &[], &agent(&world, HESITANT, APPROVE));
        wait_for_agent(&world, "A");
        world.peer(&app, "peer").json(command);
        Outcome::wait(running).code(0).says("steered").never_says("A warning");
        assert_eq!(world.store().git(&["show", "integration/r:A.txt"]), result, "{command:?}");
        assert!(!is_running(&world, "A.pid") && world.folder("home").read("A.reviewer.1").contains("> Go ahead"));
        assert_eq!(app.git(&["worktree", "list"]).matches("task/").count(), 0);
        assert_eq!(world.store().git(&["branch", "--list", "*task/*"]), "");
    }
}

#[test]
fn a_cancellation_stops_the_agent_and_keeps_what_it_had_not_committed() {
    for transport in [Transport::Embedded, Transport::Path] {
        let world = World::new();
        let app = plain(&world, transport, &["A"]);
        let running = spawn(&app, &[], &agent(&world, HESITANT, APPROVE));
        wait_for_agent(&world, "A");
        world.peer(&app, "peer").json(&["cancel", "A"]);
        Outcome::wait(running).code(0).says("is now cancelled").says("0 tasks merged");
        let kept = app.git(&["for-each-ref", "--format=%(refname)", "refs/delivery-archive/a"]);
        assert_eq!(app.git(&["show", &format!("{kept}:A.txt")]), "draft");
        assert!(!is_running(&world, "A.pid") && app.rev("task/a").is_none());
    }
}

#[test]
fn steering_does_not_wait_for_a_slow_setup() {
    let setup = "[ -e $HOME/A.pid ] || { echo $$ > $HOME/new; mv $HOME/new $HOME/A.pid; exec sleep 600; }";
    let cases: [(&[&str], usize); 3] = [(&["cancel", "A"], 0), (&["retry", "A"], 1), (&["retry", "A", "--fresh"], 1)];
    for (command, merges) in cases {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": setup }));
        let running = spawn(&app, &[], &agent(&world, "touch A.txt", APPROVE));
        wait_for_agent(&world, "A");
        app.json(command);
        Outcome::wait(running).code(0).says("steered").never_says("failed");
        assert_eq!((landed(&world, "A"), is_running(&world, "A.pid")), (merges, false), "{command:?}");
        assert_eq!(app.git(&["worktree", "list"]).matches("task/").count(), 0);
    }
}

#[test]
fn a_task_that_the_fleet_has_set_aside_is_taken_up_again_by_a_retry() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let running = spawn(&app, &["--wait", "10m"], &agent(&world, HESITANT, APPROVE));
    wait_for_agent(&world, "A");
    app.json(&["reopen", "A", "--evict", "--epoch", "1", "--reason", "Hold on"]);
    wait_until("the agent is stopped", || !is_running(&world, "A.pid"));
    app.json(&["retry", "A", "--note", "Go ahead"]);
    Outcome::wait(running).code(0);
    assert_eq!(landed(&world, "A"), 1);
}

#[test]
fn follow_ups_show_in_status_and_enter_the_backlog_once() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let builder = format!(
        "{WORK}; printf 'Summary: Done.\\n**Follow-up:** Cache the lookups\\n> Follow-up: only quoted\\nFollow-up: none\\n'"
    );
    let reviewer =
        "printf 'Approved.\\nFollow-ups:\\n- cache the lookups.\\n- The parser should be split, but not now\\n'";
    let agent = agent(&world, &builder, reviewer);
    fleet(&app, &[], &agent).code(0);
    let reported = ["Cache the lookups", "The parser should be split, but not now"];
    assert_eq!(app.json(&["status"])["followUps"], json!(reported.map(|text| json!({"origin": "A", "text": text}))));
    assert_eq!(calls(&world, "reviewer"), 1);

    let added = app.json(&["add", "--follow-ups", "--push"])["ids"].take();
    let shown = app.json(&["show", added[1].as_str().unwrap()]);
    assert_eq!([&shown["title"], &shown["stage"]], [reported[1], "backlog"]);
    assert!(shown["task"]["outcome"].as_str().unwrap().contains("A (Task A)"));
    app.json(&["edit", added[0].as_str().unwrap(), "--title", "Reworded", "--id", "CACHE", "--push"]);
    assert_eq!(app.json(&["add", "--follow-ups", "--push"])["ids"], json!([]));
    app.run(&["status"]).code(0).never_says("Follow-ups");
    fleet(&app, &[], &agent).code(0);
    assert_eq!(calls(&world, "builder"), 1);
}

#[test]
fn a_private_run_is_steered_like_any_other() {
    let world = World::new();
    let app = world.repo("app");
    let agent = agent(&world, HESITANT, APPROVE);
    let running = app.spawn(&["fleet", "--do", "Keep this", "--do", "Drop this", "--jobs", "2", "--", &agent]);
    wait_until("both agents have begun", || calls(&world, "builder") == 2);
    let status = app.json(&["status"]);
    let [kept, dropped] = [0, 1].map(|at| status["records"][at]["id"].as_str().unwrap());
    wait_for_agent(&world, kept);
    wait_for_agent(&world, dropped);
    app.run(&["diff", kept]).code(0).says("+draft");
    app.json(&["cancel", dropped]);
    app.json(&["answer", kept, "Go ahead"]);
    Outcome::wait(running).code(0);
    assert_eq!(app.run(&["diff", "--", "--name-only"]).code(0).stdout, format!("{kept}.txt\n"));
    app.json(&["run", "promote"]);
    assert_eq!(app.read(&format!("{kept}.txt")), "draft\nfinal\n");
    assert_eq!(app.git(&["branch", "--format=%(refname:short)"]), "main");
}

#[test]
fn a_messy_run_needs_only_the_everyday_commands() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["ASKS", "CHANGES", "DROPPED", "NEXT:DROPPED", "STUCK", "WRONG"]);
    let builder = format!(
        r#"case $T.$N in
        ASKS.1) echo 'Which port should it use?';;
        STUCK.1) echo 'Stuck: the disk is full';;
        CHANGES.*|DROPPED.*) {HESITANT};;
        *) {WORK}; echo 'Follow-up: Write the manual';;
        esac"#
    );
    let running = spawn(&app, &["--jobs", "4", "--wait", "10m"], &agent(&world, &builder, APPROVE));
    let person = world.peer(&app, "laptop");

    wait_for_stage(&person, "ASKS", "parked");
    wait_for_stage(&person, "STUCK", "parked");
    let status = person.run(&["status"]).code(0).says("Which port should it use?");
    status.says("git delivery answer ASKS TEXT").says("git delivery retry STUCK");
    person.json(&["answer", "ASKS", "Port 8443"]);
    assert_eq!(person.json(&["retry", "--all"])["retried"].as_array().unwrap().len(), 1);

    wait_for_agent(&world, "CHANGES");
    person.run(&["edit", "CHANGES", "--outcome", "Something else", "--push"]).code(0).says("answer CHANGES");
    person.json(&["answer", "CHANGES", "Go ahead with the new outcome"]);

    wait_for_agent(&world, "DROPPED");
    person.run(&["cancel", "DROPPED"]).code(0).says("git delivery edit NEXT --remove-after DROPPED --push");
    person.json(&["edit", "NEXT", "--remove-after", "DROPPED", "--push"]);
    Outcome::wait(running).code(0).says("5 tasks merged");

    person.run(&["revert", "WRONG", "--reason", "Nobody asked for it"]).code(0).says("cancel WRONG");
    person.json(&["cancel", "WRONG"]);

    let home = world.folder("home");
    for prompt in ["ASKS.builder.2", "ASKS.reviewer.1"].map(|file| home.read(file)) {
        assert!(prompt.contains("> Which port should it use?") && prompt.contains("> Port 8443"), "{prompt}");
    }
    assert!(home.read("CHANGES.builder.2").contains("Something else"));
    let files = "ASKS.txt\nCHANGES.txt\nNEXT.txt\nSTUCK.txt";
    assert_eq!(person.run(&["diff", "--", "--name-only", "*.txt"]).code(0).stdout.trim_end(), files);
    person.run(&["run", "promote"]).code(0).says("follow-ups in the backlog");
    assert_eq!(person.json(&["status"])["stages"], json!({"backlog": 1, "done": 4, "cancelled": 2}));
    assert!(
        world
            .store()
            .git(&["ls-tree", "--name-only", "main"])
            .contains("ASKS.txt\nCHANGES.txt\nNEXT.txt\nREADME.md\nSTUCK.txt")
    );
    person.run(&["show", "DROPPED"]).code(0).says("cancelled");
    assert_eq!(world.branches(), "delivery/archive delivery/journal main");
}

#[test]
fn an_answer_reaches_a_task_that_is_about_to_be_parked() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    // While B is built, nothing shows whether A or its agent is at fault.
    let builder = format!(
        "if [ $T = B ]; then until [ -e $HOME/answered ]; do sleep 0.05; done; \
         else grep -q 'Go ahead' $HOME/$T.$R.$N || exit 1; touch $HOME/answered; fi; {WORK}"
    );
    let running = spawn(&app, &["--jobs", "2"], &agent(&world, &builder, APPROVE));
    wait_until("A is out of attempts", || calls(&world, "A builder") == 3);
    app.json(&["answer", "A", "Go ahead"]);
    Outcome::wait(running).code(0).never_says("parked");
}

#[test]
fn a_prerequisite_that_is_added_during_a_review_is_merged_first() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    let reviewer = format!("until [ -e $HOME/go ]; do sleep 0.05; done; {APPROVE}");
    let running = spawn(&app, &["--jobs", "1"], &agent(&world, WORK, &reviewer));
    wait_until("A is in review", || calls(&world, "A reviewer") == 1);
    app.json(&["edit", "A", "--after", "B", "--push"]);
    world.folder("home").write("go", "");
    Outcome::wait(running).code(0);
    assert_eq!((landed(&world, "A"), calls(&world, "A builder")), (1, 1));
}

#[test]
fn the_hints_after_an_answer_keep_the_fleets_limits_and_neither_its_scope_nor_its_agents_arguments() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    let agent = agent(&world, &format!("[ $T$N = A1 ] && echo 'Which colour?' && exit; {WORK}"), APPROVE);
    for task in ["A", "B"] {
        let limits = ["--no-merge", "--timeout", "1h"];
        app.run(&[&["fleet", "--task", task], &limits[..], &["--", "env", "LLM_KEY=hunter2", &agent]].concat());
    }

    let answered = app.run(&["answer", "A", "Blue"]).code(0).never_says("hunter2").stdout;
    let hint = answered.split('`').nth(1).unwrap();
    assert!(hint.ends_with("--timeout 3600s --no-merge -- AGENT"), "{hint}");
    assert_eq!(app.json(&["show", "A"])["hint"], hint);
    app.run(&["status"]).says(&format!("next: {hint}\n"));
    Outcome::wait(app.command("sh").args(["-c", &hint.replace("AGENT", &agent)]).spawn().unwrap());
    assert_eq!(app.json(&["show", "A"])["stage"], "approved");
}
