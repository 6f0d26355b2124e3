//! `plan`, with scripted agents.

use serde_json::{Value, json};

use crate::support::{Dir, Outcome, Transport, World, graph};

const GRAPH: &str = ".delivery/graph.json";

fn tasks() -> Value {
    json!({"context": "Limits are per key.", "tasks": [
        {"id": "L1", "title": "Count requests", "outcome": "A counter", "size": "S", "writes": ["src/count.rs"], "start": []},
        {"id": "L2", "title": "Refuse too many", "size": "L", "start": ["L1"]},
        {"id": "L3", "title": "Show the count", "size": "L", "start": ["L1"], "repo": null},
    ]})
}

/// Runs `plan` with an agent that keeps each prompt in the folder `agent`, and gives `answers` one after another.
fn plan(world: &World, app: &Dir, args: &[&str], answers: &[String]) -> Outcome {
    let home = world.folder("agent");
    for (at, answer) in answers.iter().enumerate() {
        home.write(&format!("answer-{at}"), answer);
    }
    let script = r#"n=$(ls "$0" | grep -c prompt); cat >"$0/prompt-$n"; ls -A >"$0/seen"; echo x >README.md; echo x >stray; cat "$0/answer-$n""#;
    app.run(&[&["plan"], args, &["--", "sh", "-c", script, home.path.to_str().unwrap()]].concat())
}

#[test]
fn a_goal_becomes_tasks_and_the_agent_changes_nothing_else() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&[]));
    let answer = format!("Here it is:\n```json\n{:#}\n```\nGood luck.", tasks());
    plan(&world, &app, &["Add rate limits"], &[answer]).code(0).says("└─ L3").says("L1 → L").says("--jobs 2");
    assert_eq!(app.git(&["status", "--porcelain"]).trim(), format!("M {GRAPH}"));
    assert_eq!(app.git(&["worktree", "list"]).lines().count(), 1);
    assert!(
        app.read("../agent/prompt-0").contains("> Add rate limits") && app.read("../agent/seen").contains(".delivery")
    );
    app.publish("Plan");
    app.run(&["prompt", "L2"]).code(0).says("Add rate limits").says("Limits are per key.").says("Starts once L1");
}

#[test]
fn an_invalid_answer_goes_back_with_its_errors() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A"]));
    app.write("spec.md", "\u{feff}# Limits\r\nCount them.\r\n").publish("Add a spec");
    let wrong = json!({"tasks": [{"id": "A", "title": "Again"}, {"id": "B", "title": "b", "start": ["nope"]}]});
    let answers = ["I cannot say.".to_owned(), wrong.to_string(), tasks().to_string()];
    let report = plan(&world, &app, &["spec.md", "--push", "--json"], &answers).code(0).json();
    assert_eq!((&report["added"], &report["attempts"]), (&json!(["L1", "L2", "L3"]), &json!(3)));
    assert!(app.read("../agent/prompt-1").contains("no JSON object"));
    let last = app.read("../agent/prompt-2");
    assert!(
        last.contains("duplicate ID `A`") && last.contains("unknown task `nope`") && last.contains("> Count them."),
        "{last}"
    );
    app.run(&["prompt", "L1"]).code(0).says("from `spec.md`");
    app.run(&["prompt", "A"]).code(0).never_says("spec.md");
}

#[test]
fn nothing_is_written_without_a_valid_answer() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A"]));
    let done = json!({"tasks": [{"id": "B", "title": "b", "baseline": {"state": "accepted"}}]}).to_string();
    plan(&world, &app, &["Do it all"], &vec![done; 3]).code(1).says("no valid plan in 3 answers").says("`baseline`");
    app.run(&["plan", "Do it all", "--", "sh", "-c", "exit 7"]).code(1).says("exited with code 7");
    app.run(&["plan", "Do it all", "--timeout", "1s", "--", "sleep", "600"]).code(1).says("had not answered");
    app.run(&["plan", "docs/missing.md", "--", "true"]).code(1).says("there is no file");
    app.with_env("GIT_DELIVERY_ROLE", "builder").run(&["plan", "Do it all", "--", "true"]).code(2);
    app.run(&["plan", "Do it all", "--dry-run", "--", "echo", &tasks().to_string()]).code(0).says("L2");
    assert_eq!(app.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_split_task_is_the_group_of_its_parts_unless_it_is_held() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A", "B:A", "C:B"]));
    app.worker("alice").json(&["claim", "A"]);
    plan(&world, &app, &["--split", "A"], &[]).code(2).says("has been claimed");
    assert!(!app.exists("../agent/prompt-0"));
    plan(&world, &app, &["--split", "b", "--push"], &[tasks().to_string()]).code(0);
    let graph: Value = serde_json::from_str(&app.read(GRAPH)).unwrap();
    let [_, whole, _, first, second, _] = &graph["tasks"].as_array().unwrap()[..] else { panic!("{graph:#}") };
    assert_eq!((&whole["kind"], &whole["complete"]), (&json!("group"), &json!(["L1", "L2", "L3"])));
    assert_eq!(
        [&first["start"], &second["start"], &second["parent"]],
        [&json!(["A"]), &json!(["L1", "A"]), &json!("B")]
    );
    app.run(&["prompt", "L2"]).code(0).says("one part of B");
}

#[test]
fn the_id_of_an_archived_task_that_has_left_the_graph_is_not_given_out_again() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["L1"]));
    app.json(&["close", "L1", "--reason", "done already"]);
    assert!(!world.archived("claims/l1").is_empty());
    app.git(&["rm", "-rq", "ledger"]);
    app.write_json(GRAPH, &graph(&[])).publish("Prune the plan");
    plan(&world, &app, &["Add rate limits"], &vec![tasks().to_string(); 3]).says("the ID L1 is taken");
    assert_eq!(app.git(&["status", "--porcelain"]), "");
}
