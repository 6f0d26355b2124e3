//! Generated Markdown views.

use serde_json::json;

use super::{GRAPH, MARKUP};
use crate::support::{Transport, World, graph};

const INDEX: &str = ".delivery/views/index.md";
const NORMAL: &str = ".delivery/views/lane-normal.md";

#[test]
fn every_task_and_slice_has_a_row_and_a_whole_prompt() {
    let world = World::new();
    let mut plan = graph(&["ADOPT.01", "API.02"]);
    plan["tasks"][0]["kind"] = "adoption".into();
    plan["tasks"][1] = json!({
        "id": "API.02", "title": MARKUP, "outcome": "It answers\n````\n# Not a heading", "validation": "Call it",
        "start": [{"type": "contract", "task": "ADOPT.01", "need": "the schema"}], "writes": ["src/api/**"],
        "shared": [{"resource": "RES-staging", "mode": "exclusive"}],
    });
    plan["adoptionSlices"] = json!([{"id": "S.1", "repo": "App", "lane": "normal", "adoptionTask": "ADOPT.01"}]);
    let app = world.project(Transport::Embedded, &plan);
    app.write_json(".delivery/policy.json", &json!({"refPrefix": "agents/"})).run(&["generate"]).code(0);
    let (index, lane) = (app.read(INDEX), app.read(NORMAL));
    assert_eq!(index.matches("](lane-normal.md#").count(), 3);
    assert!(
        index.contains(r#"=1 &lt;/script&gt;&lt;img src=x onerror=alert(1)&gt; "a" \| \`b\` \[c\](d) \\N &amp;amp;"#),
        "{index}"
    );
    for part in [
        "> It answers\n> ````\n> # Not a heading\n",
        "> Call it",
        "ADOPT.01 is delivered (contract)",
        "Needed: the schema",
        "S.1 is complete (adoption)",
        "- src/api/**",
        "claim RES-staging --task API.02",
        "`agents/claims/api-02`",
        "`agents/task/api-02`",
        "`ledger/tasks/api-02.md`",
        "`integration:App`",
    ] {
        assert!(lane.contains(part), "`{part}` is not in:\n{lane}");
    }
    assert_eq!(app.json(&["generate"])["written"], json!([]));
}

#[test]
fn views_are_stale_only_once_they_exist_and_the_graph_has_moved_on() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A"]));
    app.run(&["generate", "--check"]).code(0);
    app.run(&["generate"]).code(0);
    app.write(INDEX, app.read(INDEX).replace('\n', "\r\n")).run(&["generate", "--check"]).code(0);
    let mut moved = graph(&["A"]);
    moved["tasks"][0]["lane"] = "escalated".into();
    let stale = app.write_json(GRAPH, &moved).run(&["generate", "--check"]).code(1);
    stale.says("index.md").says("lane-escalated.md").says("lane-normal.md");
    app.run(&["check"]).code(1).says("git delivery generate");
    assert_eq!(app.json(&["generate"])["removed"], json!([NORMAL]));
    app.run(&["check"]).code(0);
}

#[test]
fn a_file_that_it_did_not_make_is_left_alone() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A"]));
    app.write(NORMAL, "Mine.\n").run(&["generate"]).code(2).says("lane-normal.md");
    assert_eq!((app.read(NORMAL).as_str(), app.exists(INDEX)), ("Mine.\n", false));
    app.run(&["generate", "--check"]).code(0);
    let other_case = app.path.join(".delivery/views/Lane-Normal.md");
    std::fs::rename(app.path.join(NORMAL), &other_case).unwrap();
    app.run(&["generate"]).code(2).says("lane-normal.md");
    std::fs::rename(other_case, app.path.join(".delivery/views/lane-old.md")).unwrap();
    app.run(&["generate"]).code(0);
    assert_eq!(app.read(".delivery/views/lane-old.md"), "Mine.\n");
}

#[test]
fn a_pushed_edit_and_an_import_keep_the_views_current() {
    for transport in [Transport::Embedded, Transport::Daemon] {
        let world = World::new();
        let app = world.project(transport, &graph(&["A"]));
        assert_eq!(app.json(&["add", "No views yet", "--push"])["files"], json!([GRAPH]));
        app.run(&["generate"]).code(0);
        app.publish("Keep views");
        app.run(&["add", "Urgent", "--id", "B", "--lane", "escalated", "--push"]).code(0);
        assert!(world.store().git(&["show", "main:.delivery/views/lane-escalated.md"]).contains("B: Urgent"));
        app.run(&["check"]).code(0);
        app.run(&["edit", "B", "--lane", "normal", "--push"]).code(0);
        assert!(!app.exists(".delivery/views/lane-escalated.md"));
        app.write("plan.md", "- [ ] Imported\n").run(&["import", "plan.md"]).code(0);
        assert!(app.read(INDEX).contains("Imported"));
        app.run(&["check"]).code(0);
    }
}
