//! The `imported` field of a task: where it came from, and a checksum of each value that the source last gave it.
//!
//! That is the base of a three-way merge. A value that the source has not changed is left alone, edited here or not.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use compact_str::CompactString;
use serde_json::{Map, Value, json};

use super::entry_text;
use crate::base::text;
use crate::model::plan::Key;

const FIELD: &str = "imported";
/// Merged entry by entry.
pub const LISTS: [&str; 3] = ["start", "complete", "labels"];
/// Stands among the field names for "closed in the source".
const CLOSED: &str = "closed";

/// The fields that say when a task is handed out. Every source has a say in these.
const STANDING: [&str; 7] = ["stage", "sourceStatus", "kind", "parent", "start", "complete", "labels"];

/// The fields that say what a task is. They do not change under somebody who holds it, or once it is finished.
pub const MEANING: [&str; 5] = ["title", "outcome", "design", "validation", "kind"];

/// What the source says of an item beside its fields.
#[derive(Clone, Copy)]
pub struct MarkUpdate<'a> {
    pub origin: &'a str,
    pub id: &'a str,
    /// The further fields that any of the source's items has.
    pub fields_in_use: &'a HashSet<&'a str>,
    pub is_closed: bool,
    /// The task keeps its [`MEANING`].
    pub is_frozen: bool,
}

#[derive(Clone, Default)]
pub struct Applied {
    pub has_changed: bool,
    pub ledger_say: LedgerSay,
    /// The fields that the source has changed and the task has kept.
    pub withheld: Vec<&'static str>,
}

/// What say the source has in the task's ledger file.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LedgerSay {
    /// It may write one where there is none.
    #[default]
    FirstTime,
    /// It had closed the task at the last import. So it may revise that file, but not bring back one that was removed.
    ClosedBefore,
    /// Somebody has edited the status in an export, with the ledger before their eyes. Both are allowed.
    Edited,
}

/// The mark as the graph has it.
pub struct StoredMark {
    pub from: Option<CompactString>,
    /// A task that `plan` made has none.
    pub id: Option<CompactString>,
    pub seen: String,
}

impl StoredMark {
    pub fn of(task: &Value) -> Self {
        let text = |key: &str| task[FIELD][key].as_str();
        Self {
            from: text("from").map(Into::into),
            id: text("id").map(Into::into),
            seen: text("seen").unwrap_or_default().to_owned(),
        }
    }
}

#[derive(Default, PartialEq)]
pub struct ImportMark(BTreeMap<String, Vec<u32>>);

pub fn title_checksum(title: &str) -> u32 {
    checksum(&text::fold(title).into())
}

pub fn checksum(value: &Value) -> u32 {
    match value.as_str() {
        Some(text) => crc32fast::hash(text.as_bytes()),
        None => crc32fast::hash(value.to_string().as_bytes()),
    }
}

pub fn entry_checksum(list: &str, entry: &str) -> u32 {
    if list == "labels" {
        crc32fast::hash(entry.as_bytes())
    } else {
        crc32fast::hash(Key::of(entry).as_str().as_bytes())
    }
}

impl ImportMark {
    pub fn parse(seen: &str) -> Self {
        let sums = |sums: &str| sums.split(',').filter_map(|sum| u32::from_str_radix(sum, 16).ok()).collect();
        let parts = seen.split(' ').filter_map(|part| part.split_once(':'));
        Self(parts.map(|(name, all)| (name.to_owned(), sums(all))).collect())
    }

    pub fn gave_field(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A test for whether an entry of `list` came from the source.
    pub fn gave(&self, list: &'static str) -> impl Fn(&str) -> bool + use<> {
        let sums: HashSet<u32> = self.0.get(list).into_iter().flatten().copied().collect();
        move |entry| !sums.is_empty() && sums.contains(&entry_checksum(list, entry))
    }

    pub fn checksums(&self, name: &str) -> &[u32] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Takes into `task` what has changed in `wanted`.
    pub fn apply(
        &self,
        task: &mut Map<String, Value>,
        mut wanted: Map<String, Value>,
        update: &MarkUpdate<'_>,
    ) -> Applied {
        let MarkUpdate { origin, id, is_closed, is_frozen, .. } = *update;
        let sums = |(name, value): (&String, &Value)| match value.as_array().filter(|_| LISTS.contains(&name.as_str()))
        {
            Some(entries) => {
                (name.clone(), entries.iter().map(|entry| entry_checksum(name, entry_text(entry))).collect())
            }
            None => (name.clone(), vec![checksum(value)]),
        };
        let mut new = Self(wanted.iter().map(sums).chain(is_closed.then(|| (CLOSED.to_owned(), Vec::new()))).collect());
        let ledger_say = if self.gave_field(CLOSED) { LedgerSay::ClosedBefore } else { LedgerSay::FirstTime };
        let mut applied = Applied { ledger_say, ..Applied::default() };
        for name in MEANING.into_iter().filter(|_| is_frozen) {
            if self.0.get(name) != new.0.get(name) && task.get(name) != wanted.get(name) {
                applied.withheld.push(name);
                wanted.shift_remove(name);
                new.0.remove(name);
                new.0.extend(self.0.get_key_value(name).map(|(name, sums)| (name.clone(), sums.clone())));
            }
        }
        let is_own_mark = task.get(FIELD).is_some_and(|mark| mark["from"] == origin);
        let is_renumbered = is_own_mark && task[FIELD]["id"] != id;
        if new == *self && !is_renumbered {
            return applied;
        }
        // A mark that there is must stay true, so it is written again even if no field changes.
        let mut changed = !self.0.is_empty();
        // Another file of the same plan may have no place for a field, and its silence then takes nothing away.
        let has_a_say = |name: &str| is_own_mark || STANDING.contains(&name) || update.fields_in_use.contains(name);
        for name in self.0.keys().filter(|name| !new.0.contains_key(*name) && has_a_say(name)) {
            match LISTS.into_iter().find(|list| list == name) {
                Some(list) => drop(self.merge_list(task, list, Vec::new(), &new)),
                None => drop(task.shift_remove(name)),
            }
        }
        for (name, value) in wanted.into_iter().filter(|(name, _)| self.0.get(name) != new.0.get(name)) {
            match (LISTS.into_iter().find(|list| *list == name), value) {
                (Some(list), Value::Array(entries)) => changed |= self.merge_list(task, list, entries, &new),
                (_, value) => {
                    changed |= task.get(&name) != Some(&value);
                    task.insert(name, value);
                }
            }
        }
        // A task written here that the source merely repeats needs no mark.
        if changed {
            task.insert(FIELD.to_owned(), json!({ "from": origin, "id": id, "seen": new.text() }));
        }
        Applied { has_changed: changed, ..applied }
    }

    /// True if the list has gained an entry.
    fn merge_list(&self, task: &mut Map<String, Value>, list: &'static str, wanted: Vec<Value>, new: &Self) -> bool {
        let (gave, gives) = (self.gave(list), new.gave(list));
        let mut entries = task.get_mut(list).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        entries.retain(|entry| !gave(entry_text(entry)) || gives(entry_text(entry)));
        let kept = entries.len();
        let present: HashSet<u32> = entries.iter().map(|entry| entry_checksum(list, entry_text(entry))).collect();
        let is_new = |entry: &str| !gave(entry) && !present.contains(&entry_checksum(list, entry));
        entries.extend(wanted.into_iter().filter(|entry| is_new(entry_text(entry))));
        let grew = entries.len() > kept;
        match entries.is_empty() {
            true => task.shift_remove(list),
            false => task.insert(list.to_owned(), entries.into()),
        };
        grew
    }

    /// Moves a task that has left its source to the backlog, once. It comes out again if it returns.
    pub fn shelve(&mut self, task: &mut Map<String, Value>) -> bool {
        let backlog = Value::from("backlog");
        let is_first_time = self.0.insert("stage".to_owned(), vec![checksum(&backlog)]).is_none();
        if is_first_time {
            task.insert("stage".to_owned(), backlog);
            task[FIELD]["seen"] = self.text().into();
        }
        is_first_time
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (name, sums) in &self.0 {
            text.extend([if text.is_empty() { "" } else { " " }, name, ":"]);
            for (at, sum) in sums.iter().enumerate() {
                let _ = write!(text, "{}{sum:x}", if at == 0 { "" } else { "," });
            }
        }
        text
    }
}
