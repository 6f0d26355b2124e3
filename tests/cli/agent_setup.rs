//! `init --agents`, and the prompts for agents that take work by themselves.

use serde_json::{Value, json};

use crate::support::{Dir, Transport, World, graph};

fn read_json(app: &Dir, path: &str) -> Value {
    serde_json::from_str(&app.read(path)).unwrap()
}

#[test]
fn only_our_settings_are_added_and_they_can_be_taken_out_again() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A"]));
    app.json(&["init"]);
    app.write(
        ".claude/settings.json",
        "{\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\"Bash(ls)\"]\r\n\t},\r\n\t\"model\":   \"x\"\r\n}\r\n",
    );
    app.write(
        ".codex/config.toml",
        "# Ours\nmodel = 'x'\n\n[sandbox_workspace_write]\nwritable_roots = [\"/data\"] # big\n",
    );
    app.write("AGENTS.md", "# Rules\n").publish("Configure the agents");
    assert_eq!(app.json(&["init", "--agents"])["agents"], json!(["claude", "codex"]));
    assert!(!app.exists(".gemini") && !app.exists("opencode.json"));
    assert_eq!(read_json(&app, ".mcp.json")["mcpServers"]["delivery"]["args"], json!(["delivery", "mcp"]));
    let permissions = &read_json(&app, ".claude/settings.json")["permissions"];
    assert_eq!(permissions["allow"], json!(["Bash(ls)", "mcp__delivery"]));
    let worktree = app.json(&["start", "A"])["worktree"].as_str().unwrap().to_owned();
    let reachable = app.path.join(permissions["additionalDirectories"][0].as_str().unwrap()).canonicalize().unwrap();
    assert!(std::path::Path::new(&worktree).starts_with(reachable));
    let codex = app.read(".codex/config.toml");
    assert!(codex.contains("[mcp_servers.delivery]") && codex.contains(".worktrees\"] # big"), "{codex}");
    assert!(app.read("AGENTS.md").contains("ignore this section"));
    assert_eq!(app.json(&["init", "--agents"])["files"], json!([]));

    app.json(&["init", "--agents", "gemini,opencode"]);
    assert_eq!(read_json(&app, "opencode.json")["mcp"]["delivery"]["type"], "local");
    app.json(&["init", "--remove-agents"]);
    assert_eq!(app.git(&["status", "--porcelain"]), "", "{}", app.git(&["diff"]));
}

#[test]
fn a_file_that_cannot_be_read_and_a_server_of_ones_own_are_left_alone() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&[]));
    let own = r#"{"mcpServers": {"delivery": {"command": "mine"}}}"#;
    app.write(".mcp.json", own).write(".gemini/settings.json", "// Mine\n{}");
    app.run(&["init", "--agents"]).code(0).says("JSON has no comments");
    app.run(&["init", "--remove-agents"]).code(0);
    assert_eq!([app.read(".mcp.json"), app.read(".gemini/settings.json")], [own, "// Mine\n{}"]);
}

#[test]
fn the_hook_tells_a_worker_of_its_own_task_and_nobody_else_anything() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A", "B"]));
    let worktree = app.cd(app.worker("alice").json(&["start", "B"])["worktree"].as_str().unwrap());
    for own in [&worktree, &app.worker("alice")] {
        let output = own.run(&["prompt", "--hook"]).code(0).json();
        let brief = output["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
        assert!(brief.starts_with("You are alice, and hold the task B"), "{brief}");
    }
    for other in [&app, &app.worker("bob"), &worktree.with_env("GIT_DELIVERY_ROLE", "builder")] {
        assert_eq!(other.run(&["prompt", "--hook"]).code(0).stdout, "");
    }
}

#[test]
fn the_workers_prompt_takes_a_list_of_tasks() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A", "B", "C"]));
    app.run(&["prompt", "worker", "c,a", "B"]).code(0).says("in this order: C, A, B.").never_says("next --claim");
    app.run(&["prompt", "worker", "D"]).code(1).says("unknown task `D`");
    app.run(&["prompt", "A", "B"]).code(1).says("only the worker's prompt");
}

#[test]
#[cfg(unix)]
fn a_pushed_edit_follows_links_and_adds_no_file_that_git_ignores() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A"]));
    app.write("notes/rules.md", "# Rules\n")
        .write("tools/claude/settings.json", "{}")
        .write(".gitignore", ".mcp.json\n");
    for (link, target) in
        [("AGENTS.md", "CLAUDE.md"), ("CLAUDE.md", "./notes/rules.md"), (".claude", "notes/../tools/claude")]
    {
        std::os::unix::fs::symlink(target, app.path.join(link)).unwrap();
    }
    app.write(".mcp.json", r#"{"mine": true}"#).publish("Share the rules");
    app.run(&["init", "--push", "--agents", "claude"]).code(0).says(".mcp.json was left as it is");
    app.git(&["pull", "-q", "origin", "main"]);
    let changed = app.git(&["show", "--format=", "--name-only", "--", ":!.delivery"]);
    assert_eq!(changed, "notes/rules.md\ntools/claude/settings.json");
    assert!(app.read("AGENTS.md").starts_with("# Rules\n\n<!-- git-delivery:begin -->"));
    assert_eq!(app.read(".mcp.json"), r#"{"mine": true}"#);
}

#[test]
#[cfg(unix)]
fn a_pushed_edit_writes_nothing_into_a_submodule() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["A"]));
    std::os::unix::fs::symlink("shared/AGENTS.md", app.path.join("AGENTS.md")).unwrap();
    std::fs::create_dir(app.path.join("shared")).unwrap();
    app.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},shared", app.rev("HEAD").unwrap())]);
    app.publish("Share the rules");
    app.run(&["init", "--push", "--agents", "claude"]).code(0).says("AGENTS.md was left as it is");
    assert!(world.store().git(&["ls-tree", "main", "shared"]).starts_with("160000 commit"));
}
