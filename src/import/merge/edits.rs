//! Taking into a task what was edited in its row of the plan's own export. The task keeps its origin.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::entry_text;
use super::links::Links;
use super::mark::{Applied, LISTS, LedgerSay, MEANING, entry_checksum};
use crate::import::checksums::RowEdits;

/// `wanted` is the task that the row asks for. One that `is_frozen` keeps its [`MEANING`].
pub fn apply(
    task: &mut Map<String, Value>,
    wanted: &Map<String, Value>,
    edits: &RowEdits,
    links: &Links,
    is_frozen: bool,
) -> Applied {
    let before = task.clone();
    let mut withheld = Vec::new();
    for &name in &edits.fields {
        if is_frozen && MEANING.contains(&name) {
            withheld.extend((task.get(name) != wanted.get(name)).then_some(name));
        } else if LISTS.contains(&name) {
            remove_others(task, name, entries(wanted, name));
            add_missing(task, name, entries(wanted, name));
        } else if let Some(value) = wanted.get(name) {
            task.insert(name.to_owned(), value.clone());
        } else {
            task.shift_remove(name);
        }
    }
    if links.is_unsure {
        task.insert("stage".to_owned(), "backlog".into());
    }
    // Other rows may have named it as their parent.
    add_missing(task, "complete", entries(wanted, "complete"));
    Applied { has_changed: *task != before, ledger_say: LedgerSay::Edited, withheld }
}

/// Ends the task's wait for `children`. True if it waited for any.
pub fn remove_children(task: &mut Map<String, Value>, children: &[&str]) -> bool {
    let children: HashSet<u32> = children.iter().map(|id| entry_checksum("complete", id)).collect();
    let mut stays = entries(task, "complete").to_vec();
    stays.retain(|entry| !children.contains(&entry_checksum("complete", entry_text(entry))));
    let has_changed = stays.len() < entries(task, "complete").len();
    if has_changed {
        remove_others(task, "complete", &stays);
    }
    has_changed
}

fn entries<'a>(task: &'a Map<String, Value>, list: &str) -> &'a [Value] {
    task.get(list).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn checksums(list: &str, entries: &[Value]) -> HashSet<u32> {
    entries.iter().map(|entry| entry_checksum(list, entry_text(entry))).collect()
}

/// An entry that stays is left as it is written, since an edge may have a type.
fn remove_others(task: &mut Map<String, Value>, list: &str, wanted: &[Value]) {
    let wanted = checksums(list, wanted);
    if wanted.is_empty() {
        task.shift_remove(list);
    } else if let Some(Value::Array(entries)) = task.get_mut(list) {
        entries.retain(|entry| wanted.contains(&entry_checksum(list, entry_text(entry))));
    }
}

fn add_missing(task: &mut Map<String, Value>, list: &str, wanted: &[Value]) {
    let mut present = checksums(list, entries(task, list));
    let missing = wanted.iter().filter(|entry| present.insert(entry_checksum(list, entry_text(entry))));
    let all: Vec<Value> = entries(task, list).iter().chain(missing).cloned().collect();
    if !all.is_empty() {
        task.insert(list.to_owned(), all.into());
    }
}
