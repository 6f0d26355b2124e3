//! The `prd.json` of a ralph loop: stories, each with `passes` to say whether it is done.

use std::collections::HashSet;

use serde_json::Value;

use super::{elements, scalar, slug};
use crate::base::{Problem, Result};
use crate::import::words::plain;
use crate::import::{ImportSource, ImportedItem, State, priority};

const PREREQUISITES: [&str; 5] = ["dependson", "dependencies", "depends", "blockedby", "deps"];

/// The list of stories, under whichever name the loop keeps it.
pub fn stories(root: &Value) -> Option<&[Value]> {
    let has_passes = |list: &&Vec<Value>| list.iter().any(|story| field(story, &["passes"]).is_some());
    let named = field(root, &["userstories", "stories"]).and_then(Value::as_array);
    let mut lists =
        root.as_object().into_iter().flat_map(|root| root.values()).chain([root]).filter_map(Value::as_array);
    named.or_else(|| lists.find(has_passes)).map(Vec::as_slice)
}

pub fn read(file: &str, root: &Value) -> Result<ImportSource> {
    let mut source = ImportSource { context: Some(text(root, &["description"])), ..ImportSource::default() };
    let mut ranks = Vec::new();
    let stories = stories(root).unwrap_or_default();
    for story in stories {
        match item(file, story, &mut source.notes) {
            Some(item) => source.push(item)?,
            None => {
                source.notes.push(Problem::new(file, None, "skipped a story with no title and no description"));
                continue;
            }
        }
        let rank = text(story, &["priority"]);
        ranks.push(rank.parse().ok().or(priority(&rank).map(f64::from)).unwrap_or(f64::MAX));
    }
    if source.items.iter().all(|item| item.start.is_empty()) {
        // The loop takes one story at a time by priority, and its stories are written to rely on that.
        if ranks.iter().any(|rank| *rank < f64::MAX) {
            let unranked = source.items.iter().zip(&ranks).filter(|(_, rank)| **rank == f64::MAX);
            source.notes.extend(unranked.map(|(item, _)| item.note("it has no priority, so it comes last")));
        }
        let mut order: Vec<usize> = (0..ranks.len()).collect();
        order.sort_by(|&a, &b| ranks[a].total_cmp(&ranks[b]));
        source.put_in_order(order.into_iter().map(|at| vec![at]))?;
        return Ok(source);
    }
    // Each feature's file counts from US-001, so a name that is not in this one means no task of the graph.
    let ids: HashSet<String> = source.items.iter().map(|item| item.id.to_lowercase()).collect();
    for (item, rank) in source.items.iter_mut().zip(ranks) {
        item.unresolved = item.start.extract_if(.., |name| !ids.contains(&name.to_lowercase())).collect();
        item.priority = (rank < f64::MAX).then(|| rank.clamp(0.0, 4.0) as u8);
    }
    Ok(source)
}

fn item(file: &str, story: &Value, notes: &mut Vec<Problem>) -> Option<ImportedItem> {
    let description = text(story, &["description"]);
    let title = [text(story, &["title", "name"]), description.clone()].into_iter().find(|title| !title.is_empty())?;
    let id = text(story, &["id"]);
    let prerequisites = field(story, &PREREQUISITES).map_or(&[][..], elements);
    let mut item = ImportedItem {
        has_made_id: id.is_empty(),
        id: if id.is_empty() { slug(&title) } else { id },
        file: file.to_owned(),
        title,
        start: prerequisites.iter().map(|id| scalar(id).into_owned()).filter(|id| !id.is_empty()).collect(),
        ..ImportedItem::default()
    };
    let passes = text(story, &["passes", "done", "completed"]);
    match passes.to_lowercase().as_str() {
        "true" => item.state = State::Done,
        "false" | "" => item.set_state(&text(story, &["status"]), notes),
        _ => item.set_state(&passes, notes),
    }
    if item.state == State::Open
        && ["blocked", "skipped", "inprogress"].iter().any(|flag| text(story, &[flag]) == "true")
    {
        item.state = State::Backlog;
    }
    if description != item.title {
        item.set("outcome", &description);
    }
    item.set("validation", &text(story, &["acceptancecriteria", "acceptance", "criteria", "steps"]));
    item.set("notes", &text(story, &["notes"]));
    Some(item)
}

/// The first field with one of `names`, in any letter case and with or without separators.
fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let fields = object.as_object()?;
    names.iter().find_map(|name| fields.iter().find(|(key, _)| plain(key) == *name)).map(|(_, value)| value)
}

fn text(object: &Value, names: &[&str]) -> String {
    match field(object, names) {
        Some(Value::Array(lines)) => lines.iter().map(|line| format!("- {}\n", scalar(line))).collect(),
        Some(value) => scalar(value).into_owned(),
        None => String::new(),
    }
}
