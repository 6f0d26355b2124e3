//! A plain checklist. Nesting gives children, a heading a label, and indented text the description.

use std::collections::HashSet;

use super::dependencies::{self, Index, Style};
use super::outline::{Entry, Outline, bullet, join, leading_id};
use crate::base::{Problem, Result, text};
use crate::import::read::slug;
use crate::import::{ImportSource, ImportedItem, Shape, State};

/// A nested entry's ID starts with its parent's only while the two together are no longer than this.
const MAX_NESTED_ID: usize = 32;

pub fn read(file: &str, outline: &Outline<'_>) -> Result<ImportSource> {
    let mut source = ImportSource::default();
    let mut index = Index::default();
    let mut ids = HashSet::new();
    // By entry: its place among the items, or for a skipped entry that of the item around it.
    let mut item_of: Vec<Option<usize>> = Vec::new();
    let mut bodies = Vec::new();
    for entry in &outline.entries {
        let parent = entry.parent.and_then(|parent| item_of[parent]);
        if entry.text.is_empty() {
            source.notes.push(Problem::new(file, Some(entry.line), "skipped a checkbox with no text"));
            item_of.push(parent);
            continue;
        }
        let parent = parent.map(|at| &source.items[at]);
        let name = dependencies::without_clause(entry.text);
        let item = ImportedItem {
            id: free_id(name, parent, &mut ids),
            has_made_id: true,
            file: file.to_owned(),
            line: Some(entry.line),
            title: entry.text.to_owned(),
            state: state(entry, parent),
            shape: Shape::Outline,
            labels: outline.sections[entry.section].label().into_iter().collect(),
            parents: parent.iter().map(|parent| parent.id.clone()).collect(),
            ..ImportedItem::default()
        };
        let at = source.items.len();
        index.add_id(entry.list_number, at);
        index.add_title(name, at);
        if let Some((id, title)) = leading_id(name) {
            index.add_id(id, at);
            index.add_title(title, at);
        }
        source.push(item)?;
        source.items[at].set("outcome", &join(&entry.body));
        item_of.push(Some(at));
        bodies.push(&entry.body);
    }
    for (at, body) in bodies.into_iter().enumerate() {
        index.link(&mut source, at, body, Style::Unordered)?;
    }
    index.link_remarks(&mut source, outline)?;
    source.notes.extend(skipped_text(file, outline));
    Ok(source)
}

/// A note for each list entry that is no task, and for each paragraph that is neither a task's nor before the list.
fn skipped_text(file: &str, outline: &Outline<'_>) -> Vec<Problem> {
    let first_entry = outline.entries.first().map_or(usize::MAX, |entry| entry.line);
    let mut notes = Vec::new();
    for section in &outline.sections {
        let mut last_said = 0;
        for line in section.prose.iter().filter(|line| !line.is_code && line.text.contains(char::is_alphanumeric)) {
            let starts_paragraph = line.number != std::mem::replace(&mut last_said, line.number) + 1;
            let what = if section.has_entries && (bullet(line.text).is_some() || line.has_box()) {
                "a list entry with no checkbox"
            } else if starts_paragraph && line.number > first_entry && leading_id(line.text).is_none() {
                "text that belongs to no task"
            } else {
                continue;
            };
            let message = format!("skipped {what}: {}", text::truncate(line.text, 60));
            notes.push(Problem::new(file, Some(line.number), message));
        }
    }
    notes
}

/// Note-taking tools write `[-]` for a cancelled entry, and other marks for one that is under way or put off.
fn state(entry: &Entry<'_>, parent: Option<&ImportedItem>) -> State {
    if entry.is_ticked() {
        State::Done
    } else if entry.is_struck || entry.mark == '-' {
        State::Cancelled
    } else if entry.mark != ' ' {
        State::Backlog
    } else if parent.is_some_and(|parent| parent.state == State::Cancelled) {
        State::Cancelled
    } else {
        State::Open
    }
}

/// An ID from the title that no earlier entry has.
fn free_id(title: &str, parent: Option<&ImportedItem>, taken: &mut HashSet<String>) -> String {
    let own = slug(title);
    let stem = match parent {
        Some(parent) if parent.id.len() + own.len() < MAX_NESTED_ID => format!("{}.{own}", parent.id),
        _ => own,
    };
    let mut id = stem.clone();
    // Counting from the entry's position finds a free number at once, however often a title is repeated.
    let mut number = taken.len();
    while !taken.insert(id.clone()) {
        number += 1;
        id = format!("{stem}-{number}");
    }
    id
}
