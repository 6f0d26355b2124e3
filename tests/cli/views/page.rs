//! The HTML board in a real browser. `.ci/checks/board-page` runs these.

use serde_json::json;

use super::browser::{Browser, ENTER, ESCAPE, RIGHT, TAB};
use super::{MARKUP, busy, empty};
use crate::support::{Dir, Transport, World, graph};

fn open(app: &Dir) -> Browser {
    app.run(&["board", "--html", "board.html"]).code(0);
    Browser::open(&app.path.join("board.html"))
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_the_plan_and_keeps_titles_and_notes_as_text() {
    let world = World::new();
    let page = open(&busy(&world));
    assert_eq!(page.texts("#progress"), ["12%1 of 8 tasks done"]);
    assert_eq!(page.texts(".column[data-status=ready] .id"), ["D", "E", "G"]);
    assert_eq!(page.texts("#holders li")[0], "Bworker-15 h left");
    assert_eq!(page.texts("#attention .id"), ["G", "H"]);
    assert_eq!(
        (page.texts(".node.critical .id"), page.texts(".edge.critical").len()),
        (vec!["C".to_owned(), "B".to_owned()], 1)
    );
    assert_eq!(page.texts(".card[data-task=D] .title"), [MARKUP]);

    page.click(".node[data-task=B]");
    let details = page.texts("dialog[open] dd");
    assert!(details.contains(&MARKUP.to_owned()) && details.contains(&"Add the route".to_owned()), "{details:?}");
    assert_eq!(page.texts("dialog ol li").len(), 2);
    page.click("dialog [data-task=C]");
    assert_eq!(page.texts("#details-title"), ["Task C"]);
    assert_eq!(page.eval("[document.images.length, performance.getEntriesByType('resource').length]"), json!([0, 0]));
    assert_eq!(page.complaints(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_searches_moves_and_opens() {
    let world = World::new();
    let page = open(&busy(&world));
    page.press("/TASK");
    assert_eq!(page.texts("#matches"), ["6 of 8 tasks match."]);
    let focused = || page.eval("document.activeElement.matches('.card') && document.activeElement.dataset.task");
    assert!((0..30).any(|_| {
        page.press(TAB);
        focused() == "F"
    }));
    page.press(&[RIGHT, ENTER].concat());
    assert_eq!(page.texts("dialog[open] h2"), ["Task C"]);
    page.press(ESCAPE);
    assert_eq!((page.texts("dialog[open]").len(), focused()), (0, json!("C")));
}

#[test]
#[ignore = "needs Chromium"]
fn filters_narrow_columns_and_graph_and_the_theme_follows_the_system() {
    let world = World::new();
    let page = open(&busy(&world));
    page.click("#critical");
    assert_eq!(page.texts(".card .id"), ["C", "B"]);
    page.click("#critical");
    page.click("#lane option[value=escalated]");
    assert_eq!([page.texts(".card .id"), page.texts(".node .id")], [["E"], ["E"]]);

    let background = || page.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    page.post("/goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": dark}));
    assert_ne!(background(), light);
    page.click("#theme");
    assert_eq!(background(), light);
}

#[test]
#[ignore = "needs Chromium"]
fn an_empty_plan_and_a_large_one_both_open() {
    let world = World::new();
    let page = open(&empty(&world));
    assert_eq!((page.texts("#graph-note"), page.complaints()), (vec!["No tasks.".to_owned()], json!([])));

    let world = World::new();
    let ids: Vec<String> = (0..3000).map(|at| format!("T{at}")).collect();
    let page = open(&world.project(Transport::Embedded, &graph(&ids.iter().map(String::as_str).collect::<Vec<_>>())));
    page.click(".more");
    assert_eq!((page.texts(".card").len(), page.texts(".node").len()), (100, 2500));
    assert_eq!(page.complaints(), json!([]));
}
