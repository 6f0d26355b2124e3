//! Which of the graph's lanes and repositories an item's task gets.

use serde_json::{Value, json};

use super::names::valid_id;
use crate::base::{Error, Problem, Result};
use crate::import::ImportedItem;
use crate::model::plan::Key;
use crate::model::plan::edit::id_of;

/// An import adds no lane to a graph that has this many, since each task's lane is looked for among them all.
const MAX_LANES: usize = 200;

/// As the graph spells them. `None` leaves the task to the default.
pub struct Placement {
    pub lane: Option<String>,
    pub repo: Option<String>,
}

impl Placement {
    /// Declares the item's lane in `root` if it is new. A new repository would move where work is done, so that is left
    /// to people.
    pub fn choose(root: &mut Value, item: &ImportedItem, notes: &mut Vec<Problem>) -> Result<Self> {
        let asked = |field: &str| item.fields.get(field).and_then(Value::as_str).map(valid_id);
        let lane = match asked("lane") {
            Some(id) if spelling(root, "lanes", &id).is_none() => Some(add_lane(root, id, item, notes)?),
            id => id.and_then(|id| spelling(root, "lanes", &id)),
        };
        let repo = asked("repo").and_then(|id| {
            let known = spelling(root, "repositories", &id);
            if known.is_none() {
                notes.push(item.note(format_args!("dropped its repository `{id}`, which the graph does not have")));
            }
            known
        });
        Ok(Self { lane, repo })
    }
}

/// The IDs in the graph's `lanes` or `repositories`, or those that it has by default.
pub fn declared<'a>(root: &'a Value, list: &str) -> Vec<&'a str> {
    match root[list].as_array().filter(|entries| !entries.is_empty()) {
        Some(entries) => entries.iter().map(id_of).collect(),
        None if list == "lanes" => vec!["normal", "escalated"],
        None => vec!["default"],
    }
}

fn spelling(root: &Value, list: &str, id: &str) -> Option<String> {
    declared(root, list).into_iter().find(|known| Key::of(known) == Key::of(id)).map(str::to_owned)
}

fn add_lane(root: &mut Value, id: String, item: &ImportedItem, notes: &mut Vec<Problem>) -> Result<String> {
    let known = declared(root, "lanes");
    if known.len() >= MAX_LANES {
        let fault = item.note(format_args!("its lane is one more than the limit of {MAX_LANES}"));
        return Err(Error::usage(fault.to_string()));
    }
    let mut lanes = root["lanes"].as_array().cloned().unwrap_or_default();
    lanes.extend(known[lanes.len()..].iter().chain([&id.as_str()]).map(|id| json!({ "id": id })));
    root["lanes"] = lanes.into();
    notes.push(item.note(format_args!("added its lane `{id}` to the graph")));
    Ok(id)
}
