//! A repeated import never changes what a held or finished task means.

use serde_json::json;

use super::{assert_noted, empty, import, ready, task};
use crate::support::{Dir, World};

/// A project that has imported `content`, in which a worker holds the task `held`.
fn holding(world: &World, name: &str, content: &str, held: &str) -> Dir {
    let app = empty(world);
    import(&app, name, content);
    app.publish("Import");
    app.worker("alice").json(&["claim", held]);
    app
}

#[test]
fn renumbered_rows_keep_their_tasks_and_their_edges() {
    let world = World::new();
    let app = holding(&world, "p.csv", "#,Task,After\n1,Login,\n2,Logout,1\n", "1");
    let shifted = "#,Task,After\n1,Signup,\n2,Login,\n3,Logout,2\n";
    assert_eq!(import(&app, "p.csv", shifted)["added"], json!(["1-2"]));
    assert_eq!((&task(&app, "1")["title"], &task(&app, "2")["start"]), (&json!("Login"), &json!(["1"])));
    assert_eq!(ready(&app), ["1-2"]);
    assert_eq!(import(&app, "p.csv", shifted)["unchanged"], 3);
}

#[test]
fn a_repeated_title_is_told_apart_by_its_heading_or_its_tick() {
    let world = World::new();
    let app = holding(&world, "TODO.md", "## Server\n- [ ] Test\n", "test");
    import(&app, "TODO.md", "## Client\n- [ ] Test\n## Server\n- [x] Test\n- [ ] Test\n");
    assert_eq!(task(&app, "test")["labels"], json!(["Server"]));
    assert!(!app.exists("ledger/tasks/test.md"));
    let ready = ready(&app);
    assert_eq!((ready.len(), &task(&app, &ready[0])["labels"]), (1, &json!(["Client"])));
}

#[test]
fn an_unrelated_file_of_the_same_name_is_another_plan() {
    let world = World::new();
    let first = "id,title,status\n1,Build login,to do\n2,Build logout,to do\n";
    let app = holding(&world, "a/tasks.csv", first, "2");
    let second = "id,title,status\n1,Order hardware,done\n2,Write press release,to do\n";
    assert_eq!(import(&app, "b/tasks.csv", second)["added"], json!(["1-2", "2-2"]));
    assert_eq!(ready(&app), ["1", "2-2"]);
    assert_eq!(import(&app, "a/tasks.csv", first)["unchanged"], 2);
    assert_eq!(import(&app, "b/tasks.csv", second)["unchanged"], 2);
}

#[test]
fn a_row_that_takes_a_held_tasks_place_waits_in_the_backlog() {
    let world = World::new();
    let app = holding(&world, "p.csv", "id,title\nA,Login\nB,Logout\nC,Search\n", "A");
    for _ in 0..2 {
        import(&app, "p.csv", "id,title\nA,Let people sign in\nB,Logout\nC,Find things\n");
        assert_eq!(ready(&app), ["B", "C"]);
    }
    assert_eq!(
        ["A", "A-2", "C"].map(|id| task(&app, id)["title"].clone()),
        ["Login", "Let people sign in", "Find things"]
    );
}

#[test]
fn a_held_entry_that_is_reworded_is_not_handed_out_again() {
    let world = World::new();
    let app = holding(&world, "TODO.md", "- [ ] Login\n- [ ] Logout\n", "login");
    assert_noted(&import(&app, "TODO.md", "- [ ] Sign in\n- [ ] Logout\n"), "it may repeat login");
    assert_eq!(ready(&app), ["logout"]);
}

#[test]
fn a_held_task_keeps_its_text_until_it_is_released() {
    let world = World::new();
    let issue = |text: &str| json!({"id": "bd-1", "title": text, "description": text, "status": "open"}).to_string();
    let app = holding(&world, "issues.jsonl", &issue("Login"), "bd-1");
    assert_noted(&import(&app, "issues.jsonl", &issue("Payments")), "so it keeps its title and outcome");
    assert_eq!(task(&app, "bd-1")["title"], "Login");
    app.worker("alice").json(&["release", "bd-1", "--epoch", "1", "--note", "Not begun"]);
    import(&app, "issues.jsonl", &issue("Payments"));
    assert_eq!(task(&app, "bd-1")["outcome"], "Payments");
}

#[test]
fn the_next_features_stories_do_not_inherit_finished_ones() {
    let world = World::new();
    let app = empty(&world);
    let prd = |title: &str| json!({"userStories": [{"id": "US-001", "title": title, "passes": false}]});
    app.write_json("prd.json", &prd("Store a note")).json(&["import", "."]);
    app.write("ledger/tasks/us-001.md", "---\ntask: US-001\nstatus: complete\n---\n").publish("Finish it");
    app.write_json("prd.json", &prd("Share a link")).json(&["import", "."]);
    assert_eq!((ready(&app), &task(&app, "US-001")["title"]), (vec!["US-001-2".to_owned()], &json!("Store a note")));
}

#[test]
fn a_spec_that_was_read_as_a_checklist_keeps_its_tasks() {
    let world = World::new();
    let app = empty(&world);
    app.write("tasks.md", "- [ ] T001 [P] One\n- [ ] T002 [P] Two\n").json(&[
        "import",
        "tasks.md",
        "--format",
        "checklist",
    ]);
    app.publish("Import");
    app.worker("alice").json(&["claim", "t001-p-one"]);
    assert_eq!(app.json(&["import", "tasks.md"])["added"], json!([]));
    assert_eq!(ready(&app), ["t002-p-two"]);
}

#[test]
fn a_task_that_was_reopened_here_stays_open_and_one_whose_record_never_got_in_is_closed() {
    let world = World::new();
    let (app, list) = (empty(&world), "- [x] Login\n- [x] Logout\n");
    import(&app, "TODO.md", list);
    std::fs::remove_file(app.path.join("ledger/tasks/logout.md")).unwrap();
    app.publish("Import");
    app.git(&["rm", "-q", "ledger/tasks/login.md"]);
    assert_noted(&import(&app, "TODO.md", list), "reopened here");
    assert_eq!(ready(&app), ["login"]);
}
