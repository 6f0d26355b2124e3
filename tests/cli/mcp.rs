//! `mcp`, spoken to as an agent program does.

use serde_json::json;

use crate::support::{McpClient, Transport, World, graph};

#[test]
fn a_worker_that_never_runs_git_takes_a_task_to_its_approval() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A", "B", "C:A"]));
    let (mut builder, mut other) = (McpClient::connect(&app), McpClient::connect(&app));
    assert!(builder.call("next", json!({})).unwrap().starts_with("ready-issue: A"));
    let worktree = builder.start(&app, json!({}));
    assert!(other.call("start", json!({"id": "A"})).unwrap_err().contains("mcp-"));
    assert!(other.call("submit", json!({"id": "A"})).unwrap_err().contains("does not hold A"));
    builder.call("update", json!({"note": "Half way"})).unwrap();
    assert!(other.call("show", json!({"id": "A"})).unwrap().contains("Half way"));
    worktree.write("a.txt", "a\n");
    assert!(builder.call("submit", json!({"message": "Add a"})).unwrap().starts_with("A is in review"));
    assert_eq!(world.store().git(&["log", "-1", "--format=%s", "task/a"]), "Add a");

    let verdict = json!({"id": "A", "verdict": "approve", "head": worktree.rev("HEAD")});
    builder.call("review", verdict.clone()).unwrap_err();
    other.call("review", verdict).unwrap();
    assert_eq!(app.json(&["show", "A"])["stage"], "approved");

    builder.start(&app, json!({"id": "B"})).write("b.txt", "b\n");
    app.write("c.txt", "c\n").publish("Move on");
    assert!(builder.call("sync", json!({})).unwrap().contains("has all of main"));
    builder.call("release", json!({"note": "Out of time"})).unwrap();
    assert_eq!(world.store().git(&["show", "task/b:b.txt", "task/b:c.txt"]), "b\nc");
    assert_eq!(app.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_evicted_worker_commits_and_submits_nothing() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A"]));
    let mut client = McpClient::connect(&app);
    let worktree = client.start(&app, json!({}));
    let before = worktree.write("a.txt", "a\n").rev("HEAD");
    app.json(&["reopen", "A", "--evict", "--epoch", "1", "--reason", "Gone"]);
    client.call("submit", json!({})).unwrap_err();
    assert_eq!(worktree.rev("HEAD"), before);
}

#[test]
fn the_tools_are_few_and_short_and_check_their_arguments() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A"]));
    let mut client = McpClient::connect(&app);
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].clone();
    assert!(tools.as_array().unwrap().len() <= 10 && tools.to_string().len() <= 4500, "{}", tools.to_string().len());
    assert!(client.call("start", json!({"task": "A"})).unwrap_err().contains("unknown field `task`"));
    assert!(client.call("merge", json!({})).unwrap_err().contains("unknown tool"));
    client.call("add", json!({"title": " "})).unwrap_err();
    client.call("add", json!({"title": "Found on the way", "after": ["a"]})).unwrap();
    assert!(client.call("list", json!({"text": "FOUND"})).unwrap().ends_with("Found on the way [backlog]"));

    let mut agent = McpClient::connect(&app.with_env("GIT_DELIVERY_ROLE", "builder"));
    assert!(agent.call("start", json!({})).unwrap_err().contains("unknown tool"));
    assert_eq!(agent.call("list", json!({"status": "ready"})).unwrap(), "A Task A [ready]");
}

#[test]
fn a_task_with_a_resource_can_be_started_again_after_its_release() {
    let world = World::new();
    let task = json!({"id": "A", "title": "A", "shared": [{"resource": "RES-db", "mode": "exclusive"}]});
    let app = world.project(Transport::Path, &json!({"sharedResources": [{"id": "RES-db"}], "tasks": [task]}));
    let mut client = McpClient::connect(&app);
    client.start(&app, json!({}));
    client.call("release", json!({"note": "Later"})).unwrap();
    client.start(&app, json!({}));
    assert_eq!(app.json(&["show", "A"])["record"]["epoch"], 2);
}

#[test]
fn a_commit_that_the_default_branch_has_dropped_does_not_become_the_workers_own() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A"]));
    let kept = app.rev("HEAD").unwrap();
    // Another author's commit would be made again in the maintainer's name, and so under another ID.
    app.with_env("GIT_AUTHOR_NAME", "Colleague").write("dropped.txt", "wrong\n").publish("Go wrong");
    let dropped = app.rev("HEAD");
    let mut client = McpClient::connect(&app);
    let worktree = client.start(&app, json!({}));
    world.store().git(&["update-ref", "refs/heads/main", &kept]);
    app.git(&["fetch", "-q"]);
    app.git(&["reset", "-q", "--hard", &kept]);

    worktree.json(&["normalize"]);
    assert_eq!(worktree.rev("HEAD"), dropped);
    worktree.write("a.txt", "a\n");
    client.call("submit", json!({})).unwrap();
    assert_eq!(world.store().rev("task/a^"), dropped);
    app.json(&["review", "A", "--approve", "--worker", "reviewer"]);
    app.run(&["merge", "A"]).says("which main no longer has");
    assert_eq!(world.store().rev("main:dropped.txt"), None);
}
