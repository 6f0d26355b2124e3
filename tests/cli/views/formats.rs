//! Each format that `import` reads.

use serde_json::{Value, json};

use super::{GRAPH, MARKUP, assert_noted, busy, empty, import, ready, strings, task};
use crate::support::World;

const CSV: &str = include_str!("fixtures/plan.csv");

#[test]
fn beads_is_found_in_a_project_and_ready_agrees_with_it() {
    let world = World::new();
    let app = empty(&world);
    let report = app.write(".beads/issues.jsonl", include_str!("fixtures/issues.jsonl")).json(&["import", "."]);
    assert_eq!(ready(&app), ["bd-2", "bd-6"]);
    let served = task(&app, "bd-2");
    assert_eq!(
        ["outcome", "validation", "priority", "labels", "start", "links"].map(|field| served[field].clone()),
        [
            json!("Over HTTP"),
            json!("It answers"),
            json!(0),
            json!(["backend"]),
            json!(["bd-1"]),
            json!(["related bd-5"])
        ]
    );
    assert_eq!(
        (&task(&app, "bd-3")["kind"], &task(&app, "bd-3")["complete"]),
        (&json!("group"), &json!(["bd-3.1", "bd-3.2"]))
    );
    assert_eq!(
        (&task(&app, "bd-5")["stage"], &task(&app, "bd-5")["assignee"]),
        (&json!("backlog"), &json!("worker-1"))
    );
    let record = app.read("ledger/tasks/bd-1.md");
    assert!(record.contains("status: inherited") && record.contains("Merged last week"), "{record}");
    for note in ["1 tombstone: bd-4", "not an issue", "`bd-99`, which does not exist; it goes to the backlog"] {
        assert_noted(&report, note);
    }
}

#[test]
fn task_master_ids_count_within_their_tag_and_their_parent() {
    let world = World::new();
    let app = empty(&world);
    import(&app, "tasks.json", include_str!("fixtures/tasks.json"));
    assert_eq!(ready(&app), ["12.4", "mobile-4"]);
    assert_eq!(
        (&task(&app, "12.5")["start"], &task(&app, "mobile-5")["start"]),
        (&json!(["12.4"]), &json!(["mobile-4"]))
    );
    assert_eq!((&task(&app, "12.4")["priority"], &task(&app, "12.4")["validation"]), (&json!(1), &json!("Call it")));
    assert!(app.read("ledger/tasks/5.md").contains("status: superseded"));
}

#[test]
fn an_untagged_task_whose_subtasks_are_done_is_still_to_be_closed() {
    let world = World::new();
    let app = empty(&world);
    let tasks = json!({"tasks": [
        {"id": 1, "title": "a", "status": "pending", "subtasks": [{"id": 1, "title": "b", "status": "done"}]},
        {"id": 2, "title": "c", "status": "pending", "dependencies": [1]},
    ]});
    import(&app, "tasks.json", &tasks.to_string());
    assert_eq!(ready(&app), ["1"]);
}

#[test]
fn backlog_md_follows_its_config_and_its_folders() {
    let world = World::new();
    let app = empty(&world);
    app.write("backlog/config.yml", "statuses: [Neu, Läuft, Fertig]\ntask_prefix: \"web\"\n");
    let body = "## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\nDo it.\n## Why\n<!-- SECTION:DESCRIPTION:END -->\n\
                ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 Works\n<!-- AC:END -->\n";
    for (file, id, status, more) in [
        ("completed/a", "WEB-1", "Old name", ""),
        ("tasks/b", "web-2", "fertig", ""),
        ("tasks/c", "Web-3", "Neu", "dependencies:\n  - web-01\n  - 2\npriority: high"),
        ("tasks/d", "web-4", "Läuft", "assignee: [@one, @two]"),
        ("tasks/e", "web-5", "Neu", "dependencies: [web-6]"),
        ("archive/tasks/f", "web-6", "Neu", ""),
        ("archive/tasks/g", "web-3", "Neu", ""),
        ("tasks/j", "web-7", "Neu", "dependencies: [task-1]"),
        ("drafts/h", "draft-1", "Neu", ""),
        ("tasks/i", "web-3.1", "Neu", "parent_task_id: task-3\ndependencies: [WEB-4]"),
    ] {
        let text = format!("\u{feff}---\nid: {id}\ntitle: Task {file}\nstatus: {status}\n{more}\n---\n{body}");
        app.write(&format!("backlog/{file}.md"), text.replace('\n', "\r\n"));
    }
    let report = app.write("backlog/tasks/readme.md", "# Tasks\n").json(&["import", "backlog"]);
    assert_eq!(ready(&app), ["WEB-3"]);
    let open = task(&app, "WEB-3");
    assert_eq!(
        ["start", "complete", "outcome", "validation"].map(|field| open[field].clone()),
        [json!(["WEB-1", "WEB-2"]), json!(["WEB-3.1"]), json!("Do it.\n## Why"), json!("- [ ] #1 Works")]
    );
    assert_eq!(task(&app, "WEB-4")["assignee"], "@one, @two");
    assert!(app.read("ledger/tasks/web-3-archived.md").contains("superseded"));
    assert_noted(&report, "skipped: it has no header");
    assert_noted(&report, "WEB-5: dropped its dependency on `WEB-6`");
}

#[test]
fn a_checklist_nests_and_keeps_its_ids_when_lines_move() {
    let world = World::new();
    let app = empty(&world);
    let list = include_str!("fixtures/plan.md");
    assert_eq!(import(&app, "plan.md", list)["added"].as_array().unwrap().len(), 8);
    let ready = ready(&app);
    assert!(ready[0].starts_with("cache-the-caf-"), "{ready:?}");
    assert_eq!(ready[1..], ["draw-the-list.write-tests", "serve-it.write-tests"]);
    let parent = task(&app, "serve-it");
    assert_eq!(
        ["kind", "labels", "outcome"].map(|field| parent[field].clone()),
        [json!("group"), json!(["Server"]), json!("Answer in under a second.")]
    );
    let report = import(
        &app,
        "plan.md",
        &list.replace("## Server\n", "## Server\n* [ ] Come first\n").replace("  - [", "\t- [").replace('\n', "\r"),
    );
    assert_eq!((&report["added"], &report["updated"]), (&json!(["come-first"]), &json!([])));
}

#[test]
fn a_checklist_keeps_a_line_that_wraps_with_no_indent_and_lists_the_text_that_it_drops() {
    let world = World::new();
    let app = empty(&world);
    let list =
        "- [ ] Delete accounts\nthat have no invoice\nLater:\n- [ ] Two\n\n## Billing\n\nCards only.\n\n- [ ] Three\n";
    let report = import(&app, "plan.md", list);
    assert_eq!(task(&app, "delete-accounts")["outcome"], "that have no invoice");
    assert_noted(&report, "belongs to no task: Later:");
    assert_noted(&report, "belongs to no task: Cards only.");
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saves_it() {
    let world = World::new();
    let app = empty(&world);
    import(&app, "plan.csv", CSV);
    assert_eq!(ready(&app), ["API-2", "UI-3"]);
    assert_eq!(
        (&task(&app, "API-3")["start"], &task(&app, "API-2")["size"]),
        (&json!(["API-1", "API-2"]), &json!("L"))
    );
    let separated = |separator: &str| CSV.replace(", ", "\0").replace(',', separator).replace('\0', ", ");
    for saved in [
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")),
        format!("sep=;\n{}", separated(";")),
        separated("\t"),
        format!("Our plan,,\n\n{CSV},,,\n\n"),
        CSV.replace("Depends On", " BLOCKED_BY ").replace("Done", "DONE"),
    ] {
        assert_eq!(import(&app, "plan.csv", &saved)["unchanged"], 6, "{saved}");
    }
}

#[test]
fn rows_without_ids_name_each_other_by_title() {
    let world = World::new();
    let app = empty(&world);
    let table = "Task,Start,Predecessors,Blocks,Lane,Cost\n\"Plan, roughly\",2026-10-01,,Ship,Design team,3\nBuild,,\"plan, roughly\",,,\nShip,,none,,,\n";
    import(&app, "plan.csv", table);
    assert_eq!(ready(&app), ["plan-roughly"]);
    let first = task(&app, "plan-roughly");
    assert_eq!(
        (&first["lane"], &first["columns"]),
        (&json!("Design-team"), &json!({"Start": "2026-10-01", "Cost": "3"}))
    );
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_cause() {
    let world = World::new();
    let app = empty(&world);
    let before = app.read(GRAPH);
    for (name, content, cause) in [
        ("a.csv", &b"A,First\nB,Second\n"[..], "no header row"),
        ("a.csv", b"id,title\nA,\"First\nB,Second\n", "a.csv:2: a quote is opened and never closed"),
        ("a.csv", b"id,title,after\nC,Third,A,B\n", "a.csv:2: more cells than the header"),
        ("a.csv", b"\xff\xfei\0d\0", "save it as UTF-8"),
        ("a.csv", b"id,title\nA,First\nB\0,\0x\0\n\0", "saved as UTF-16"),
        ("a.jsonl", b"{\"id\": \"a\"}\n<<<<<<< HEAD\n", "a.jsonl:2: an unresolved merge conflict"),
        ("a.json", b"{\n\"tasks\": [,]}", "a.json:2: not valid JSON"),
        ("a.json", b"[{\"id\": \"a\"}]", "a JSON list"),
        ("a.md", b"- no box\n", "no tasks"),
        ("a.XLSX", b"PK\x03\x04\xff", "a workbook"),
    ] {
        app.write(name, content).run(&["import", name]).code(1).says(cause);
    }
    app.run(&["import", "missing.csv"]).code(1).says("does not exist");
    assert_eq!(app.read(GRAPH), before);
}

#[test]
fn export_has_the_live_status_and_no_formula() {
    let world = World::new();
    let app = busy(&world);
    let lines = app.run(&["export"]).code(0).stdout;
    let rows: Value = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(strings(&rows, "status")[..3], ["done", "in-progress", "waiting"]);
    assert_eq!((&rows[1]["holder"], &rows[3]["title"]), (&json!("worker-1"), &json!(MARKUP)));
    assert_eq!(app.json(&["export"])["tasks"], rows);
    app.run(&["export", "--output", "../plan.csv"]).code(0);
    let table = app.read("../plan.csv");
    let titles: Vec<String> =
        csv::Reader::from_reader(table.as_bytes()).records().map(|row| row.unwrap()[1].to_owned()).collect();
    assert_eq!(titles[3], format!("'{MARKUP}"));
    app.run(&["export", "--format", "csv"]).code(0).says("'=1");
    app.run(&["export", "--output", "README.md"]).code(2);
    app.run(&["export", "--output", "../plan.csv"]).code(0);
    app.write("../plan.csv", table.replacen(",checksums", ",checksums,mine", 1));
    app.run(&["export", "--output", "../plan.csv"]).code(2);
}

#[test]
fn an_export_imports_as_the_same_plan() {
    for format in ["csv", "jsonl"] {
        let (world, other) = (World::new(), World::new());
        let (app, copy) = (empty(&world), empty(&other));
        import(&app, "plan.csv", &CSV.replace("Ship it", "=Ship it"));
        let expected = ready(&app);
        let exported = app.run(&["export", "--format", format]).code(0).stdout;
        import(&copy, &format!("out.{format}"), &exported);
        assert_eq!(ready(&copy), expected);
        let without_checksums = |app: &crate::support::Dir| {
            let mut rows = app.json(&["export"])["tasks"].take();
            rows.as_array_mut().unwrap().iter_mut().for_each(|row| row["checksums"] = Value::Null);
            rows
        };
        assert_eq!(without_checksums(&copy), without_checksums(&app));
    }
}

#[test]
fn a_backlog_task_that_cannot_be_read_stops_the_import() {
    let world = World::new();
    let app = empty(&world);
    app.write("backlog/tasks/epic.md", "---\nid: task-1\ntitle: Epic\ntype: epic\n---\n");
    for (child, cause) in [
        (&b"---\nid: task-1.1\ntitle: caf\xe9\nparent_task_id: task-1\n---\n"[..], "child.md: not UTF-8"),
        (b"---\nid: task-1.1\ntitle: [a\nparent_task_id: task-1\n---\n", "child.md: its header is not YAML"),
    ] {
        app.write("backlog/tasks/child.md", child).run(&["import", "backlog"]).code(1).says(cause);
    }
    app.write("backlog/tasks/child.md", "---\rid: task-1.1\rtitle: Old line ends\rparent_task_id: task-1\r---\r");
    app.json(&["import", "backlog"]);
    assert_eq!(task(&app, "TASK-1")["complete"], json!(["TASK-1.1"]));
}

#[test]
fn a_progress_column_keeps_finished_and_started_rows_from_being_handed_out() {
    for table in [
        "ID,Title,Progress\nA,a,Completed\nB,b,In progress\nC,c,Not started\n",
        "ID,Title,Done (%)\nA,a,100\nB,b,50\nC,c,0\n",
        "ID,Title,% Complete\nA,a,100%\nB,b,25%\nC,c,0%\n",
    ] {
        let world = World::new();
        let app = empty(&world);
        assert_eq!(import(&app, "plan.csv", table)["inherited"], 1);
        assert_eq!(ready(&app), ["C"]);
    }
}

#[test]
fn an_unknown_column_that_names_other_rows_is_noted() {
    let world = World::new();
    let report = import(&empty(&world), "plan.csv", "id;title;Vorgänger;Raum\nB.1;One;;B.7\nB.2;Two;B.1;B.1\n");
    assert_eq!(report["notes"].as_array().unwrap().len(), 1);
    assert_noted(&report, "the column `Vorgänger` names other rows");
}
