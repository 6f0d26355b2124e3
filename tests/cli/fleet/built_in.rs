//! Fleets of built-in agents. A script stands in for Claude Code, and prints events in its shape.
//!
//! `.ci/checks/agents` runs the real programs.

use super::*;

/// What the stand-in's script may call. Each result reports 100 tokens in, 10 out, and 25 cents.
const EVENTS: &str = r#"
result() { printf '{"type":"result","session_id":"s-%s","total_cost_usd":0.25,"usage":{"input_tokens":100,"output_tokens":10},%s}\n' $T "$1"; }
step() { printf '{"type":"assistant","session_id":"s-%s","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"%s"}}]}}\n' $T "$1"; }
say() { result '"subtype":"success","result":"'"$1"'"'; }
refuse() { printf '{"type":"result","subtype":"success","is_error":true,"api_error_status":%s,"result":"%s"}\n' "$1" "$2"; }
build() { echo $T > $T.txt; say "Wrote $T.txt, with care."; }
approve() { result '"subtype":"success","structured_output":{"verdict":"approved","findings":[]}'; }
"#;

/// As [`agent`], under the name `claude`. Its arguments are saved as `$HOME/$T.$role.$N.args`.
fn claude(world: &World, builder: &str, reviewer: &str) -> String {
    let with_events = |part: &str| format!("echo \"$@\" > $HOME/$T.$R.$N.args\n{EVENTS}\n{part}");
    let script = agent(world, &with_events(builder), &with_events(reviewer));
    let folder = world.folder("programs");
    folder.script("claude", &format!("exec {script} \"$@\"")).path.join("claude").display().to_string()
}

fn outcomes(app: &Dir, id: &str) -> Vec<String> {
    let attempts = app.json(&["show", id])["record"]["handoff"]["attempts"].clone();
    attempts.as_array().unwrap().iter().map(|attempt| attempt["outcome"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn what_agents_say_and_spend_reaches_the_commit_the_ledger_dependents_and_other_clones() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B:A"], &json!({"verify": "test -d ."}));
    let builder = "step 'git delivery verify'; git delivery verify >&2 && build";
    fleet(&app, &[], &claude(&world, builder, "approve")).code(0).says("Usage: 400 tokens in, 40 out, $1.00");

    let (home, store) = (world.folder("home"), world.store());
    assert!(store.git(&["log", "--format=%b", "integration/r", "--", "A.txt"]).contains("Wrote A.txt, with care."));
    assert!(store.git(&["show", "integration/r:ledger/tasks/a.md"]).contains("Wrote A.txt, with care."));
    assert!(
        home.read("B.builder.1").contains("Wrote A.txt, with care.")
            && home.read("B.builder.1").contains("`test -d .`")
    );
    let (builder, reviewer) = (home.read("A.builder.1.args"), home.read("A.reviewer.1.args"));
    assert!(builder.contains("acceptEdits") && builder.contains("Bash(test:*)"), "{builder}");
    assert!(
        reviewer.contains("--json-schema") && !reviewer.contains("acceptEdits") && !reviewer.contains("Bash(test:*)")
    );
    assert!(app.read(".git/delivery/logs/a/01-builder.log").contains("> git delivery verify\n"));

    let peer = world.peer(&app, "peer");
    let status = peer.json(&["run", "status", "r"]);
    assert_eq!(status["usage"], json!({"inputTokens": 400, "outputTokens": 40, "costUsd": 1.0}));
    assert_eq!(status["stages"][0]["usage"]["costUsd"], 0.5);
    assert_eq!(outcomes(&peer, "A"), ["submitted", "approved"]);
    peer.run(&["show", "A"]).says("claude --resume s-A");
}

#[test]
fn outages_and_a_limit_pause_the_program_and_the_session_goes_on_with_nothing_parked() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.script(".git/notify", "cat >> $HOME/notified");
    app.git(&["config", "delivery.notify", "./.git/notify"]);
    let limit = r#"printf '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}\n' $(($(date +%s) + 3))"#;
    let builder = format!(
        "if [ $N = 1 ]; then step work; echo half > half.txt; {limit}; date +%s > $HOME/limited; refuse 429 'Usage limit reached'; \
         else date +%s > $HOME/resumed; build; fi"
    );
    let reviewer = "if [ $N = 1 ]; then refuse 529 Overloaded; exit 1; else approve; fi";
    fleet(&app, &[], &claude(&world, &builder, reviewer)).code(0).says("paused claude for").never_says("failed");

    let home = world.folder("home");
    let time = |name: &str| home.read(name).trim().parse::<i64>().unwrap();
    assert!(time("resumed") - time("limited") >= 2 && home.read("A.builder.2.args").contains("--resume s-A"));
    assert!(world.store().rev("integration/r:half.txt").is_some());
    assert_eq!(
        outcomes(&app, "A"),
        ["interrupted by a usage limit", "submitted", "interrupted by an outage", "approved"]
    );
    let notified = home.read("notified");
    let events: Vec<Value> =
        notified.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].clone()).collect();
    assert_eq!(events, ["paused", "paused", "summary"]);
}

#[test]
fn a_bad_login_or_no_credit_stops_the_fleet_at_once_with_the_fix() {
    let retries = r#"for n in 1 2; do printf '{"type":"system","subtype":"api_retry","attempt":%s,"error_status":401,"error":"authentication_failed"}\n' $n; done; exec sleep 600"#;
    for (builder, flags, fix) in
        [(retries, &[][..], "/login"), ("echo Credit balance is too low", &["-p"], "add credit")]
    {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A", "B"]);
        let claude = claude(&world, builder, "approve");
        app.run(&[&["fleet", "--jobs", "1", "--", &claude], flags].concat()).code(2).says(fix).never_says("Parked");
        assert_eq!(calls(&world, "builder"), 1);
    }
}

#[test]
fn a_question_or_a_turn_limit_parks_after_one_attempt_and_an_unclear_verdict_is_asked_for_again() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B", "C"]);
    let builder = r#"case $T in
        A) say 'I looked.\n\nWhich database should I use?';;
        B) result '"subtype":"error_max_turns","is_error":true'; exit 1;;
        C) echo C > C.txt; result '"result":"Added it. Want me to add docs?","permission_denials":[{"tool_name":"Bash","tool_input":{"command":"make lint"}}]';;
        esac"#;
    let reviewer = "[ $N = 1 ] && say 'Looks plausible.' || say '**Approved**'";
    fleet(&app, &[], &claude(&world, builder, reviewer))
        .code(2)
        .says("Parked (2)")
        .says("denied make lint")
        .says("--allow");
    assert_eq!(["A ", "B ", "C builder", "C reviewer"].map(|call| calls(&world, call)), [1, 1, 1, 2]);
    assert_eq!(app.json(&["show", "A"])["record"]["handoff"]["question"], "Which database should I use?");
    assert!(world.folder("home").read("C.reviewer.2").contains("says neither"));
}

#[test]
fn a_budget_is_passed_on_and_starts_nothing_once_spent_and_one_that_cannot_be_measured_is_refused() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B", "C"]);
    let claude = claude(&world, "build", "approve");
    for flag in ["--budget", "--max-tokens"] {
        app.run(&["fleet", flag, "5", "--", &claude, "-p"]).code(1).says("cannot be measured");
    }
    fleet(&app, &["--jobs", "1", "--budget", "0.75"], &claude)
        .code(2)
        .says("budget of $0.75 is spent")
        .never_says("Parked");
    assert!(world.folder("home").read("A.reviewer.1.args").contains("--max-budget-usd 0.5000"));
    assert_eq!((calls(&world, " "), landed(&world, "A")), (3, 1));
    fleet(&app, &["--jobs", "1", "--max-tokens", "100"], &claude).code(2).says("100 tokens is spent");
    assert_eq!((calls(&world, " "), landed(&world, "B")), (4, 1));
    assert_eq!(app.json(&["run", "status", "r"])["usage"]["costUsd"], 1.0);
}

#[test]
fn a_silent_agent_is_reported_ended_and_tried_again() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let claude = claude(&world, "[ $N = 1 ] && step work && exec sleep 600; build", "approve");
    fleet(&app, &["--max-silence", "3s"], &claude).code(0).says("fell silent");
}

#[test]
fn with_no_command_the_first_program_on_the_path_is_taken() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    // The path holds nothing but git and the stand-ins, so that no agent of this machine can be found.
    let programs = world.folder("programs");
    let git =
        std::env::split_paths(&std::env::var_os("PATH").unwrap()).map(|dir| dir.join("git")).find(|git| git.is_file());
    std::os::unix::fs::symlink(git.unwrap(), programs.path.join("git")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_git-delivery"), programs.path.join("git-delivery")).unwrap();
    let app = app.with_env("PATH", programs.path.to_str().unwrap());
    app.run(&["fleet", "--dry-run"]).code(1).says("none of claude, codex, gemini, opencode");
    programs.script("opencode", "exit 1").script("gemini", "echo Stuck: nothing to do");
    app.run(&["fleet"]).code(2).says("agent gemini, the first").says("nothing to do");
}

#[test]
fn an_agent_that_does_nothing_or_gives_no_verdict_on_task_after_task_parks_nothing() {
    for (builder, reviewer) in
        [("echo I may not write here.", APPROVE), ("echo 'May I write here?'", APPROVE), (WORK, "echo Hello.")]
    {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A", "B", "C", "D", "E"]);
        fleet(&app, &["--jobs", "1"], &agent(&world, builder, reviewer))
            .code(2)
            .says("none was parked")
            .never_says("Parked");
        assert_eq!(calls(&world, "D "), 0);
    }
}

#[test]
fn init_writes_the_projects_test_command_or_the_one_that_is_named() {
    let world = World::new();
    let app = world.repo("app");
    app.write_json("package.json", &json!({"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}));
    app.write("package-lock.json", "{}").commit("Start");
    let policy = || serde_json::from_str::<Value>(&app.read(".delivery/policy.json")).unwrap();
    app.run(&["init"]).code(0).says("`npm test`");
    assert_eq!([&policy()["setup"], &policy()["verify"]], [&json!(["npm", "ci"]), &json!(["npm", "test"])]);
    app.run(&["init", "--verify", "make lint && make test"]).code(0);
    app.run(&["init"]).code(0).never_says("npm");
    assert_eq!(policy()["verify"], "make lint && make test");
}

#[test]
fn an_agents_verify_ends_at_the_policys_time_limit() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"verify": "sleep 600", "verifyTimeout": 1}));
    let builder = "git delivery verify 2> $HOME/verified; say 'Stuck: the tests hang.'";
    fleet(&app, &[], &claude(&world, builder, "approve")).code(2);
    assert!(world.folder("home").read("verified").contains("`verify` timed out after 1 s"));
}

#[test]
fn a_task_that_is_steered_during_a_pause_waits_for_its_end() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let limit = r#"printf '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}\n' $(($(date +%s) + 4))"#;
    let builder = format!("if [ $N = 1 ]; then {limit}; refuse 429 'Usage limit reached'; else build; fi");
    let running = spawn(&app, &[], &claude(&world, &builder, "approve"));
    wait_until("the limit is met", || calls(&world, "builder") == 1);
    app.json(&["retry", "A"]);
    Outcome::wait(running).code(0);
    assert_eq!(landed(&world, "A"), 1);
}

#[test]
fn every_task_that_reaches_its_turn_limit_is_parked_and_what_a_cancelled_one_cost_stays_in_the_run() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B", "C", "D"]);
    let builder = r#"[ $T = D ] && build || { result '"subtype":"error_max_turns","is_error":true'; exit 1; }"#;
    let limits = ["--jobs", "1", "--budget", "20.5"];
    fleet(&app, &limits, &claude(&world, builder, "approve")).code(2).says("Parked (3)").says("$1.25");
    assert_eq!(landed(&world, "D"), 1);

    app.run(&["retry", "C"]).code(0).says("`git delivery fleet --run r --jobs 1 --budget 20.5 -- ");
    app.json(&["cancel", "A", "B"]);
    app.json(&["close", "C", "--as", "superseded", "--reason", "too large"]);
    for command in [&["status"][..], &["run", "status"], &["run", "promote", "--dry-run"]] {
        app.run(command).code(0).says("$1.25");
    }
}
