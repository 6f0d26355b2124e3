//! How an import meets the graph that is already there.

use serde_json::json;

use super::{GRAPH, assert_noted, empty, import, ready, task};
use crate::support::{Dir, Outcome, Transport, World, graph};

#[test]
fn a_repeat_takes_what_the_source_changed_and_keeps_what_was_changed_here() {
    let world = World::new();
    let app = empty(&world);
    let table = "id,title,priority,labels,after\nA,First,1,,\nB,Second,1,x,A\nC,Third,1,,\n";
    import(&app, "plan.csv", table);
    let mut edited: serde_json::Value = serde_json::from_str(&app.read(GRAPH)).unwrap();
    for (field, value) in [
        ("priority", json!(0)),
        ("writes", json!(["src/**"])),
        ("start", json!(["A", "C"])),
        ("labels", json!(["x", "mine"])),
    ] {
        edited["tasks"][1][field] = value;
    }
    let before = app.write_json(GRAPH, &edited).read(GRAPH);
    assert_eq!(import(&app, "plan.csv", table)["unchanged"], 3);
    assert_eq!(import(&app, "plan (1).csv", table)["unchanged"], 3);
    assert_eq!(app.read(GRAPH), before);

    assert_eq!(import(&app, "plan.csv", &table.replace("Second,1,x,A", "Renamed,1,y,"))["updated"], json!(["B"]));
    let merged = task(&app, "B");
    assert_eq!(
        ["title", "priority", "writes", "start", "labels"].map(|field| merged[field].clone()),
        [json!("Renamed"), json!(0), json!(["src/**"]), json!(["C"]), json!(["mine", "y"])]
    );
}

#[test]
fn the_ledger_follows_the_source_but_never_over_work_done_here() {
    let world = World::new();
    let app = empty(&world);
    import(&app, "plan.csv", "id,title,status\nA,a,done\nB,b,open\nC,c,open\nD,d,open\n");
    let done_here = "---\ntask: C\nstatus: complete\n---\n";
    app.write("ledger/tasks/c.md", done_here).publish("Finish C");
    app.worker("worker-1").json(&["claim", "D"]);
    app.write("../plan.csv", "id,title,status\nA,a,open\nB,b,done\nC,c,cancelled\nD,d,done\n");
    let report = app.json(&["import", "../plan.csv", "--push"]);
    assert_eq!(report["inherited"], 1);
    assert_eq!(report["reopened"], json!(["A"]));
    assert_noted(&report, "D: closed in the source, but a worker holds it");
    assert_eq!((app.read("ledger/tasks/c.md").as_str(), app.exists("ledger/tasks/d.md")), (done_here, false));
    assert_eq!(world.store().rev("main:ledger/tasks/a.md"), None);
    assert_eq!(ready(&app), ["A"]);
}

#[test]
fn a_task_that_leaves_the_source_waits_in_the_backlog_until_it_returns() {
    let world = World::new();
    let app = empty(&world);
    import(&app, "plan.csv", "id,title\nA,a\nB,b\n");
    assert_noted(&import(&app, "plan.csv", "id,title\nA,a\n"), "B: no longer in the source");
    assert_eq!(ready(&app), ["A"]);
    import(&app, "plan.csv", "id,title\nA,a\nB,b\n");
    assert_eq!(ready(&app), ["A", "B"]);
}

#[test]
fn ids_that_clash_or_cannot_be_used_are_renamed_once() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["1"]));
    let table = "id,title,after\n1,Other,\nA,a,1\nA,b,\nA-2,c,\ncon,d,\nmy task,e,con\nres.staging,f,\nZ,g,A\n";
    let report = import(&app, "plan.csv", table);
    assert_eq!(report["added"], json!(["1-2", "A", "A-3", "A-2", "con-2", "my-task", "res.staging-2", "Z"]));
    assert_eq!((&task(&app, "1")["title"], &task(&app, "A")["start"]), (&json!("Task 1"), &json!(["1-2"])));
    assert_noted(&report, "A: a duplicate ID; renamed to A-3");
    assert_noted(&report, "`A`, which names several tasks; it goes to the backlog");
    assert_eq!(import(&app, "plan.csv", table)["unchanged"], 8);
}

#[test]
fn an_edited_export_updates_the_tasks_written_here() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A", "B:A", "C"]));
    let exported = app.run(&["export", "--format", "csv"]).code(0).stdout;
    assert_eq!(import(&app, "out.csv", &exported)["unchanged"], 3);
    assert_eq!(import(&app, "out.csv", &exported.replace("Task B", "Better"))["updated"], json!(["B"]));
    assert_eq!(task(&app, "B")["title"], "Better");
}

const BEADS: &str = r#"{"id":"a","title":"One","description":"Do it","design":"So","comments":[{"text":"Hi"}]}
{"id":"b","title":"Two","description":"Then this","dependencies":["a"]}
{"id":"c","title":"Three"}
"#;

#[test]
fn an_export_leaves_imported_and_planned_tasks_whole_and_with_their_origin() {
    for format in ["csv", "jsonl"] {
        let world = World::new();
        let planned = json!({"id": "P", "title": "Planned", "imported": {"from": "the goal"}});
        let app = world.project(Transport::Embedded, &json!({ "tasks": [planned] })).worker("alice");
        import(&app, "issues.jsonl", BEADS);
        app.json(&["edit", "b", "--title", "Edited here"]);
        app.publish("Import");
        app.json(&["claim", "c"]);
        let (before, name) = (app.read(GRAPH), format!("out.{format}"));
        let exported = app.run(&["export", "--format", format]).code(0).stdout;
        assert_eq!(import(&app, &name, &exported)["unchanged"], 4);
        assert_eq!(app.read(GRAPH), before);

        let edited = exported.replace("Do it", "Do it well").replace("Then this", "").replace("Planned", "Replanned");
        assert_eq!(import(&app, &name, &edited)["updated"], json!(["P", "a", "b"]));
        assert_eq!((&task(&app, "a")["design"], &task(&app, "b")["outcome"]), (&json!("So"), &json!(null)));
        assert_eq!(task(&app, "P")["imported"]["from"], "the goal");

        // Neither file takes back what was said after it.
        app.json(&["edit", "a", "--priority", "0", "--title", "Later"]);
        import(&app, "issues.jsonl", &BEADS.replace(r#""Three""#, r#""Three","notes":"New""#));
        let latest = app.read(GRAPH);
        assert_eq!(import(&app, &name, &edited)["unchanged"], 4);
        assert_eq!(import(&app, &name, &exported)["unchanged"], 4);
        assert_eq!(app.read(GRAPH), latest);
        assert_eq!((&task(&app, "a")["outcome"], &task(&app, "c")["notes"]), (&json!("Do it well"), &json!("New")));
    }
}

/// A plan with fields that no cell can spell exactly.
fn odd_plan(world: &World) -> Dir {
    let tasks = json!([
        {"id": "A", "title": "=First", "labels": ["a,b", " c"], "validation": ["One", "Two"], "outcome": "x\r\ny\n"},
        {"id": "B", "title": "Second", "start": [{"task": "A", "type": "release"}, "X"], "notes": "Old", "labels": ["x"]},
        {"id": "C", "title": "Third", "stage": "backlog", "sourceStatus": "In Progress", "start": ["B"]},
        {"id": "D", "title": "Fourth"},
        {"id": "G", "title": "Group", "kind": "group", "complete": ["A"]},
        {"id": "X", "title": "Dropped"},
    ]);
    let app = world.project(Transport::Embedded, &json!({ "tasks": tasks }));
    app.write("ledger/tasks/x.md", "---\ntask: X\nstatus: superseded\n---\n").publish("Drop X");
    app
}

/// Imports the plan's export as a spreadsheet saves it after `edits`, each of a row's ID, a column and a new cell.
fn edit_export(app: &Dir, edits: &[(&str, &str, &str)]) -> Outcome {
    let exported = app.run(&["export", "--format", "csv"]).code(0).stdout;
    let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(exported.as_bytes()).into_records();
    let header = rows.next().unwrap().unwrap();
    let mut writer = csv::WriterBuilder::new().delimiter(b';').from_writer(Vec::new());
    writer.write_record(&header).unwrap();
    for row in rows.map(Result::unwrap) {
        let edit = |column: &str| edits.iter().find(|edit| (edit.0, edit.1) == (&row[0], column)).map(|edit| edit.2);
        writer.write_record(header.iter().zip(&row).map(|(column, cell)| edit(column).unwrap_or(cell))).unwrap();
    }
    app.write("../sheet.csv", writer.into_inner().unwrap()).run(&["--json", "import", "../sheet.csv"])
}

#[test]
fn an_export_that_nobody_has_edited_changes_nothing() {
    let world = World::new();
    let app = odd_plan(&world);
    let lines = import(&app, "out.jsonl", &app.run(&["export"]).code(0).stdout);
    for report in [lines, edit_export(&app, &[]).code(0).json()] {
        assert_eq!((&report["files"], &report["notes"]), (&json!([]), &json!([])));
    }
}

#[test]
fn exactly_the_edited_cells_of_an_export_are_taken() {
    let world = World::new();
    let app = odd_plan(&world);
    let edits = [
        ("B", "after", "A, C"),
        ("C", "after", ""),
        ("B", "labels", "y"),
        ("B", "notes", ""),
        ("C", "status", "ready"),
        ("C", "parent", "G"),
        ("D", "status", "done"),
        ("X", "status", "backlog"),
    ];
    let report = edit_export(&app, &edits).code(0).json();
    assert_eq!((&report["updated"], &report["inherited"]), (&json!(["B", "C", "G", "X"]), &json!(1)));
    assert_eq!(report["reopened"], json!(["X"]));
    let start = json!([{"task": "A", "type": "release"}, "C"]);
    assert_eq!(task(&app, "B"), json!({"id": "B", "title": "Second", "start": start, "labels": ["y"]}));
    assert_eq!(task(&app, "C"), json!({"id": "C", "title": "Third", "parent": "G"}));
    assert_eq!(task(&app, "G")["complete"], json!(["A", "C"]));
}

#[test]
fn a_task_that_gets_another_parent_in_an_export_no_longer_holds_up_the_old_one() {
    let world = World::new();
    let app = odd_plan(&world);
    edit_export(&app, &[("D", "parent", "G")]).code(0);
    app.publish("Give it a parent");
    let report = edit_export(&app, &[("D", "parent", "C")]).code(0).json();
    assert_eq!(report["updated"], json!(["C", "D", "G"]));
    assert_eq!(["G", "C"].map(|id| task(&app, id)["complete"].clone()), [json!(["A"]), json!(["D"])]);
    app.publish("Move it");
    edit_export(&app, &[("D", "parent", "Typo")]).code(0);
    assert_eq!(task(&app, "C")["complete"], json!(["D"]));
    app.git(&["checkout", "-q", "."]);
    edit_export(&app, &[("D", "parent", "")]).code(0);
    assert_eq!(task(&app, "C").get("complete"), None);
}

#[test]
fn a_mistake_in_an_edited_export_hands_nothing_out() {
    let world = World::new();
    let app = odd_plan(&world);
    edit_export(&app, &[("A", "after", "C")]).code(1).says("deadlock");
    edit_export(&app, &[("D", "after", "Nowhere")]).code(0).says("does not exist");
    assert_eq!(task(&app, "D")["stage"], "backlog");
}

#[test]
fn an_export_of_one_row_can_be_reworded_and_a_renamed_task_is_not_handed_out_twice() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["C", "A", "B:A"]));
    let exported = app.run(&["export"]).code(0).stdout;
    let row = exported.lines().last().unwrap().replace("Task B", "Something else");
    app.write("../row.jsonl", row).run(&["import", "../row.jsonl"]).says("0 added, 1 updated");
    app.write("../all.jsonl", &exported).run(&["import", "../all.jsonl"]).never_says("no prerequisites");

    app.json(&["edit", "A", "--id", "First"]);
    assert_noted(&import(&app, "all.jsonl", &exported), "removed or renamed");
    assert_eq!(ready(&app), ["C", "First"]);
}

#[test]
fn prerequisites_in_a_column_that_was_added_to_an_export_count() {
    for (column, row, cell) in [("dependsOn", 1, "A"), ("blocks", 0, "B")] {
        let world = World::new();
        let app = world.project(Transport::Embedded, &graph(&["A", "B"]));
        let mut rows = app.json(&["export"])["tasks"].take();
        rows[row][column] = cell.into();
        import(&app, "out.jsonl", &format!("{}\n{}\n", rows[0], rows[1]));
        assert_eq!(ready(&app), ["A"], "{column}");
    }
}

#[test]
fn a_later_export_of_another_plan_updates_the_tasks_that_came_from_it() {
    let (world, other) = (World::new(), World::new());
    let (app, copy) = (world.project(Transport::Embedded, &graph(&["A", "B"])), empty(&other));
    import(&copy, "monday.jsonl", &app.run(&["export"]).code(0).stdout);
    app.json(&["edit", "B", "--title", "Better", "--push"]);
    assert_eq!(import(&copy, "tuesday.jsonl", &app.run(&["export"]).code(0).stdout)["updated"], json!(["B"]));
}

#[test]
fn an_export_tells_apart_tasks_that_had_one_id_in_their_sources() {
    let world = World::new();
    let app = empty(&world);
    import(&app, "front.csv", "id,title\nA,Draw the page\nB,Style it\n");
    import(&app, "back.csv", "id,title\nA,Serve the data\nB,Cache it\n");
    app.publish("Import");
    let exported = app.run(&["export", "--format", "csv"]).code(0).stdout;
    let report = import(&app, "out.csv", &exported.replace("Draw the page", "Sketch"));
    assert_eq!((&report["updated"], &report["added"]), (&json!(["A"]), &json!([])));
    assert_eq!((&task(&app, "A")["title"], &task(&app, "A-2")["title"]), (&json!("Sketch"), &json!("Serve the data")));
}

#[test]
fn another_plans_export_never_updates_a_task_that_only_shares_an_id() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A"]));
    let theirs = "id,title,status,ledger\nA,Their first,ready,\nB,Their second,ready,\nC,Their third,ready,\n";
    assert_eq!(import(&app, "theirs.csv", theirs)["added"], json!(["A-2", "B", "C"]));
    for name in ["theirs.csv", "again.csv"] {
        assert_eq!(import(&app, name, theirs)["unchanged"], 3);
        import(&app, name, &theirs.replace("Their first", "Reworded"));
        assert_eq!((&task(&app, "A")["title"], &task(&app, "A-2")["title"]), (&json!("Task A"), &json!("Reworded")));
        import(&app, name, theirs);
    }
}

#[test]
fn another_file_of_the_same_plan_clears_only_fields_that_it_has_a_place_for() {
    let world = World::new();
    let app = empty(&world);
    import(&app, "issues.jsonl", BEADS);
    import(&app, "sheet.csv", "id,title,after,description\na,One,,Do it\nb,Two,a,\nc,Three,,\n");
    assert_eq!((&task(&app, "a")["design"], &task(&app, "b")["outcome"]), (&json!("So"), &json!(null)));
    assert_eq!(task(&app, "a")["comments"][0]["body"], "Hi");
}

#[test]
fn a_cycle_loses_one_edge_and_none_of_it_is_handed_out() {
    let world = World::new();
    let app = empty(&world);
    let report = import(&app, "plan.csv", "id,title,after\nD,d,C\nA,a,C\nB,b,A\nC,c,B\nE,e,E\nF,f,\n");
    assert_eq!(report["notes"].as_array().unwrap().len(), 2, "{report:#}");
    assert_noted(&report, "circular dependency");
    assert_eq!((ready(&app), &task(&app, "D")["start"]), (vec!["F".to_owned()], &json!(["C"])));
}

#[test]
fn an_open_epic_with_no_open_child_lets_nothing_start_early() {
    let world = World::new();
    let app = empty(&world);
    import(
        &app,
        "plan.csv",
        "id,title,type,status,parent,after\nE,e,epic,,,\nF,f,epic,,,\nF1,g,,done,F,\nA,a,,,,E\nB,b,,,,F\n",
    );
    assert_eq!(ready(&app), ["F"]);
}

#[test]
fn any_tangle_imports_to_a_valid_plan_and_then_stays_as_it_is() {
    let world = World::new();
    let app = empty(&world);
    let mut random = fastrand::Rng::with_seed(8);
    let mut lines = String::new();
    for (family, member) in (0..60).flat_map(|family| (0..7).map(move |member| (family, member))) {
        let mut link = |_| json!({"depends_on_id": format!("t{family}-{}", random.usize(..8)), "type": random.choice(["blocks", "parent"])});
        let issue = json!({
            "dependencies": (0..(family + member) % 4).map(&mut link).collect::<Vec<_>>(),
            "id": format!("t{family}-{member}"),
            "title": "t",
            "status": random.choice(["open", "open", "closed", "cancelled", "tombstone", "deferred"]),
            "issue_type": random.choice(["task", "epic"]),
        });
        lines += &format!("{issue}\n");
    }
    import(&app, "issues.jsonl", &lines);
    app.publish("Import");
    import(&app, "issues.jsonl", &lines);
    assert_eq!(app.git(&["status", "--porcelain"]), "");
    // Another tangle over the same IDs.
    import(
        &app,
        "issues.jsonl",
        &lines.replace("blocks", "x").replace("parent", "blocks").replace("\"x\"", "\"parent\""),
    );
}

#[test]
fn a_dry_run_writes_nothing_and_a_push_is_one_commit() {
    let world = World::new();
    let app = world.project(Transport::Path, &graph(&["X"]));
    app.write("../plan.csv", include_str!("fixtures/plan.csv"));
    let start = world.store().rev("main");
    app.run(&["import", "../plan.csv", "--dry-run"]).code(0).says("6 added");
    assert_eq!((app.git(&["status", "--porcelain"]), world.store().rev("main")), (String::new(), start.clone()));
    for _ in 0..2 {
        app.run(&["import", "../plan.csv", "--push"]).code(0);
        assert_eq!(world.store().rev("main~"), start);
    }
    assert_eq!(super::strings(&app.json(&["ready"])["readyToStart"], "task"), ["API-2", "UI-3", "X"]);
}

#[test]
fn two_files_of_one_name_are_two_plans() {
    let world = World::new();
    let app = empty(&world);
    app.write("api/TODO.md", "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] Test\n").json(&["import", "api/TODO.md"]);
    app.write("web/TODO.md", "- [ ] d\n- [ ] e\n- [ ] f\n- [x] Test\n").json(&["import", "web/TODO.md"]);
    assert_eq!(app.cd("api").json(&["import", "TODO.md"])["unchanged"], 4);
    assert_eq!(ready(&app), ["a", "b", "c", "d", "e", "f", "test"]);
}

#[test]
fn a_task_completed_here_stays_complete_whatever_the_source_does_to_its_children() {
    let world = World::new();
    let app = empty(&world);
    let table = "id,title,kind,status,parent\nP,p,,,\nG,g,epic,,P\nA,a,,done,G\nB,b,,,G\n";
    import(&app, "plan.csv", table);
    app.publish("Import");
    for id in ["B", "P"] {
        app.run(&["ledger", "record", id, "--status", "complete"]).code(0);
    }
    let report = import(&app, "plan.csv", &format!("{}N,n,,,P\n", table.replace("done", "open")));
    assert_noted(&report, "A: the source differs from the ledger, where it stays inherited");
    assert_noted(&report, "P: already complete here, so it does not wait for N");
}

#[test]
fn an_import_that_is_refused_or_was_killed_leaves_no_file_behind() {
    let world = World::new();
    let app = empty(&world);
    app.run(&["add", "First"]).code(0);
    app.run(&["generate"]).code(0);
    app.write(".delivery/views/lane-web.md", "Mine.\n").commit("Keep views");
    app.write("../plan.csv", "id,title,status,lane\nA,Done already,done,web\n");
    app.write(".git-delivery.tmp/files/ledger/tasks/left.md", "Left by a killed import.");
    app.run(&["import", "../plan.csv"]).code(2).says("lane-web.md");
    assert_eq!(app.git(&["status", "--porcelain", "--ignored"]), "");
    app.git(&["rm", "-q", ".delivery/views/lane-web.md"]);
    app.run(&["import", "../plan.csv"]).code(0);
    assert_eq!(app.git(&["ls-files", "--others"]), ".delivery/views/lane-web.md\nledger/tasks/a.md");
}

#[test]
#[cfg(target_os = "linux")]
fn a_ledger_on_another_file_system_gets_its_records() {
    let (world, elsewhere) = (World::on_disk(), tempfile::tempdir_in("/dev/shm").unwrap());
    let app = empty(&world);
    std::os::unix::fs::symlink(elsewhere.path(), app.path.join("ledger")).unwrap();
    import(&app, "plan.csv", "id,title,status\nA,Done already,done\n");
    assert!(elsewhere.path().join("tasks/a.md").exists());
}

#[test]
fn an_export_of_work_under_way_changes_nothing_in_its_own_plan() {
    let world = World::new();
    let app = world.project(Transport::Embedded, &graph(&["A", "B", "C"])).worker("alice");
    app.write("ledger/tasks/c.md", "---\ntask: C\nstatus: delivered\n---\n").publish("Deliver C");
    app.json(&["claim", "A", "B"]);
    app.json(&["update", "B", "--epoch", "1", "--state", "blocked", "--blocker", "keys"]);
    let report = import(&app, "out.csv", &app.run(&["export", "--format", "csv"]).code(0).stdout);
    assert_eq!((&report["unchanged"], &report["notes"]), (&json!(3), &json!([])));
    import(&app, "out.csv", "id,title,status,ledger,holder,assignee\nA,Task A,in-progress,,alice,bob\n");
    assert_eq!((&task(&app, "A")["assignee"], &task(&app, "A")["stage"]), (&json!("bob"), &json!(null)));
}
