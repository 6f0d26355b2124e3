//! `analyze` and `graph`.

use serde_json::json;

use super::{GRAPH, MARKUP, busy, strings};
use crate::support::{Transport, World, graph};

#[test]
fn analyze_counts_only_what_is_left() {
    let world = World::new();
    let app = busy(&world);
    let report = app.json(&["analyze"]);
    assert_eq!(
        ["tasks", "remainingWork", "criticalPath", "criticalPathLength", "levelWidths", "enoughWorkers"]
            .map(|key| report[key].clone()),
        [json!(8), json!(20), json!(["B", "C"]), json!(10), json!([6, 1]), json!(2)]
    );
    assert_eq!(report["simulatedMakespan"], json!({"1": 20, "2": 10, "4": 10, "8": 10, "16": 10, "32": 10, "64": 10}));
    assert_eq!(app.json(&["analyze", "--workers", "3", "1"])["simulatedMakespan"], json!({"1": 20, "3": 10}));
    app.run(&["analyze"]).code(0).says("estimate").says("size units");
    app.run(&["analyze", "--workers", "0"]).code(1);

    let mut edited = graph(&["A", "B", "C", "D"]);
    edited["tasks"][1]["baseline"] = json!({"state": "accepted"});
    assert_eq!(app.write_json(GRAPH, &edited).json(&["analyze"])["remainingWork"], 20);
    assert_eq!(app.json(&["analyze", "--local"])["remainingWork"], 4);
    app.run(&["analyze", "--local"]).says("UNREVIEWED LOCAL STATE");
}

#[test]
fn graph_narrows_to_a_task_or_a_lane_and_marks_status() {
    let world = World::new();
    let app = busy(&world);
    let around = app.json(&["graph", "b"]);
    assert_eq!(strings(&around["nodes"], "status"), ["done", "in-progress", "waiting"]);
    assert_eq!(
        around["edges"],
        json!([{"from": "A", "to": "B", "type": "artifact"}, {"from": "B", "to": "C", "type": "artifact"}])
    );
    assert_eq!(strings(&app.json(&["graph", "--lane", "escalated"])["nodes"], "id"), ["E"]);
    app.run(&["graph"])
        .code(0)
        .says("A [done] Task A\n└─ B [in-progress] Task B\n   └─ C [waiting] Task C\n")
        .never_says("\u{1b}");
    app.run(&["graph", "B"]).says("What it waits for\nB [in-progress] Task B\n└─ A [done]");
    app.run(&["graph", "--lane", "nromal"]).code(1).says("did you mean `normal`");
}

#[test]
fn titles_stay_text_in_mermaid_and_dot() {
    let world = World::new();
    let mut plan = graph(&["end", "B:end"]);
    plan["tasks"][0]["title"] = MARKUP.replace("<img src=x onerror=alert(1)>", "").into();
    let app = world.project(Transport::Embedded, &plan);
    let mermaid = app.run(&["graph", "--format", "mermaid"]).code(0);
    mermaid.says("n0[\"end (ready)<br/>#61;1 #60;/script#62; #34;a#34; #124; #96;b#96;").says("n0 --> n1");
    app.run(&["graph", "--format", "dot"])
        .code(0)
        .says(r#"\"a\" | `b` [c](d) \\N &amp;amp; \\u{1b}[2J""#)
        .says(r#""end" -> "B";"#);
}

#[test]
fn a_long_chain_is_drawn_whole_without_drifting_right() {
    let world = World::new();
    let specs: Vec<String> =
        (0..3000).map(|at| if at == 0 { "T0".to_owned() } else { format!("T{at}:T{}", at - 1) }).collect();
    let app = world.project(Transport::Embedded, &graph(&specs.iter().map(String::as_str).collect::<Vec<_>>()));
    let tree = app.run(&["graph"]).code(0).says("T2999 [waiting]").stdout;
    assert!(tree.lines().all(|line| line.chars().count() < 100));
    assert_eq!(app.json(&["analyze"])["unblocksMost"][0]["unblocks"], 2999);
}
