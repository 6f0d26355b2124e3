//! Documents that go to a file of the user's choice.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::Context;

use crate::base::{Error, Result};
use crate::exec::files;
use crate::land;
use crate::model::Snapshot;
use crate::model::plan::{Key, TaskIx};
use crate::store::{Store, View};
use crate::views::GraphText;
use crate::views::board::Board;
use crate::views::page::{self, PageEvent};

/// The most changes that the page has for one task, and the most journal events that it looks through.
const CHANGES: usize = 20;
const EVENTS: usize = 5000;

/// Writes `content`, but over nothing other than a file whose start `is_earlier` knows as the same kind of document.
pub fn save(path: &Path, content: &[u8], is_earlier: impl Fn(&str) -> bool) -> Result<()> {
    let mut start = Vec::new();
    if path.is_file() {
        let read = std::fs::File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut start));
        read.with_context(|| format!("could not read {}", path.display()))?;
    }
    let is_replaceable = path.is_file() && (start.is_empty() || is_earlier(&String::from_utf8_lossy(&start)));
    if path.exists() && !is_replaceable {
        return Err(Error::refused(format!("{} exists, and this command did not write it", path.display()))
            .hint("name another file, or remove that one"));
    }
    files::write(path, content)
}

/// Writes the board as one HTML file.
pub fn save_page(store: &Store, snapshot: &Snapshot, board: &Board<'_>, path: &Path) -> Result<()> {
    let graph = &snapshot.plan()?.graph;
    let mut histories: HashMap<TaskIx, Vec<PageEvent>> = HashMap::new();
    for event in store.events(snapshot.journal()?).take(EVENTS) {
        if let Some(task) = event.task.and_then(|id| graph.find(&Key::of(&id))) {
            histories.entry(task).or_default().push(PageEvent(event.at, event.subject));
        }
    }
    for task in board.columns.iter().flat_map(|column| &column.tasks).map(|card| card.state.task) {
        let Some(claim) = snapshot.claim_of(task) else { continue };
        let commits = store.record_commits(claim, CHANGES)?;
        let on_branch: Vec<_> = commits.iter().map(|commit| commit.id).collect();
        let archived = store.archived_history(claim, &on_branch, CHANGES)?;
        let history = histories.entry(task).or_default();
        history.extend(commits.iter().map(|commit| PageEvent(commit.time, commit.subject().to_owned())));
        history.extend(archived.into_iter().map(|entry| PageEvent(entry.at, entry.subject)));
    }
    for history in histories.values_mut() {
        history.sort_by_key(|PageEvent(at, _)| std::cmp::Reverse(*at));
        history.truncate(CHANGES);
    }
    let name = store.settings.plan.primary().file_name().unwrap_or_default().to_string_lossy();
    // A page of one lane has only that lane's tasks, and a promotion lands them all.
    let mut promotions = Vec::new();
    for run in board.runs.iter().filter(|run| run.promote.is_some() && board.lane.is_none()) {
        match store
            .read(&View::Run(run.name.clone()))
            .and_then(|snapshot| land::report::of(store, &snapshot, land::Route::Push))
        {
            Ok(report) => promotions.push(report),
            Err(error) => store.warn(format!("the page has no report on the run {}: {}", run.name, error.message)),
        }
    }
    let page = page::render(&name, snapshot, board, &promotions, GraphText(&store.graph_text(snapshot)?), histories)?;
    save(path, &page, page::is_page)
}
