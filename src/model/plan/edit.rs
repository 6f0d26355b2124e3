//! Changes to the graph's JSON. The result goes through `json::patch`, so the file changes only where its value did.

use std::collections::HashSet;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::graph::REQUEST_FIELDS;
use super::{Id, Key};
use crate::base::{Error, Result, json, text};

/// A graph file, open for editing. It need not be valid: an edit may be the repair.
pub struct Document<'a> {
    /// With its byte order mark, if it has one.
    text: &'a str,
    root: Value,
    /// The text of each task that no edit has opened. `root` has only its ID, since a parsed graph takes much memory.
    unopened: Vec<Option<&'a str>>,
}

/// What `add` and `edit` do to one task.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TaskEdit {
    pub id: Option<Id>,
    /// Fields to replace, or with `None` to remove.
    pub fields: Vec<(&'static str, Option<Value>)>,
    /// Entries to take out of the lists `start`, `writes` and `labels`.
    pub remove: Vec<(&'static str, String)>,
    /// Entries to put into them.
    pub append: Vec<(&'static str, String)>,
    /// The task that completes after this one, or with `Some(None)` no longer any.
    pub parent: Option<Option<String>>,
}

impl TaskEdit {
    /// Whether it sets or removes a field that says what the task asks for.
    pub fn changes_request(&self) -> bool {
        self.fields.iter().any(|(field, _)| REQUEST_FIELDS.contains(field))
    }
}

impl<'a> Document<'a> {
    pub fn parse(file: &str, bytes: &'a [u8]) -> Result<Self> {
        let broken = |reason: String| {
            Error::invalid(format!("{file} cannot be edited: {reason}"))
                .hint("see every fault with `git delivery check`")
        };
        let text = text::decode(bytes).map_err(broken)?;
        // Only a parse of the whole file tells the line of a fault.
        let (root, tasks) = outline(text)
            .map_err(|reason| broken(json::parse(text).err().map_or(reason, |fault| fault.to_string())))?;
        let unopened = tasks.into_iter().map(Some).collect();
        Ok(Self { text: str::from_utf8(bytes).expect("it was just decoded"), root, unopened })
    }

    /// The file's new content.
    pub fn finish(self) -> Vec<u8> {
        json::patch_around(self.text, self.root, self.unopened.into_iter().flatten())
    }

    /// The whole graph, with every task opened.
    pub fn root(&mut self) -> &mut Value {
        let unopened = std::mem::take(&mut self.unopened);
        self.task_list().par_iter_mut().zip(unopened).for_each(|(task, text)| open(task, text));
        &mut self.root
    }

    pub fn tasks(&mut self) -> &mut Vec<Value> {
        self.root();
        self.task_list()
    }

    fn task_list(&mut self) -> &mut Vec<Value> {
        self.root["tasks"].as_array_mut().expect("checked by `parse`")
    }

    fn task(&mut self, index: usize) -> &mut Map<String, Value> {
        let text = self.unopened.get_mut(index).and_then(Option::take);
        let task = &mut self.task_list()[index];
        open(task, text);
        task.as_object_mut().expect("checked by `parse`")
    }

    pub fn task_named(&mut self, name: &str) -> Result<&mut Map<String, Value>> {
        self.position(name).map(|index| self.task(index))
    }

    /// Appends `task` as it is, and returns its position.
    pub fn push(&mut self, task: Value) -> usize {
        self.task_list().push(task);
        self.task_list().len() - 1
    }

    /// Replaces the entry of `context` that is for the tasks from `origin`. An empty `text` removes it.
    pub fn set_context(&mut self, origin: &str, text: &str) {
        let old = &self.root["context"];
        let mut entries =
            old.as_array().cloned().unwrap_or_else(|| [old.clone()].into_iter().filter(|old| !old.is_null()).collect());
        let entry = json!({ "from": origin, "text": text });
        match entries.iter().position(|entry| entry["from"] == origin) {
            Some(at) if text.is_empty() => drop(entries.remove(at)),
            Some(at) => entries[at] = entry,
            None if text.is_empty() => return,
            None => entries.push(entry),
        }
        let root = self.root.as_object_mut().expect("checked by `parse`");
        set(root, "context", (!entries.is_empty()).then(|| entries.into()));
    }

    fn ids(&self, lists: &'static [&str]) -> impl Iterator<Item = &str> + Clone {
        lists
            .iter()
            .filter_map(|list| self.root[list].as_array())
            .flatten()
            .map(|item| item["id"].as_str().unwrap_or_default())
    }

    fn position(&self, name: &str) -> Result<usize> {
        let key = Key::of(name);
        self.ids(&["tasks"]).position(|id| Key::of(id) == key).ok_or_else(|| {
            Error::usage(text::unknown("task", name, self.ids(&["tasks"])))
                .hint("see the tasks with `git delivery list`")
        })
    }

    /// `name` as the graph spells it, so that edges read the same as the IDs they name.
    fn spelling(&self, lists: &'static [&str], name: &str) -> String {
        self.ids(lists).find(|id| Key::of(id) == Key::of(name)).unwrap_or(name).to_owned()
    }

    /// Appends a task and returns its ID, which unless it is given is none of `avoid`.
    pub fn add(&mut self, edit: &TaskEdit, avoid: &[Key]) -> Result<String> {
        let taken: HashSet<Key> = self.ids(&["tasks", "adoptionSlices", "sharedResources"]).map(Key::of).collect();
        let id = match &edit.id {
            Some(id) if taken.contains(&id.key()) => {
                return Err(Error::usage(format!("the ID {id} is taken"))
                    .hint(format!("leave out --id to get a free one, or run `git delivery edit {id}`")));
            }
            Some(id) => id.to_string(),
            None => self.free_id(edit, &taken.into_iter().chain(avoid.iter().cloned()).collect()),
        };
        let index = self.push(json!({ "id": id }));
        self.apply(index, edit).map(|()| id)
    }

    /// Changes the task called `name` and returns its ID.
    pub fn edit(&mut self, name: &str, edit: &TaskEdit) -> Result<String> {
        let index = self.position(name)?;
        if let Some(new) = &edit.id {
            self.rename(index, new);
        }
        self.apply(index, edit)?;
        Ok(self.root["tasks"][index]["id"].as_str().unwrap_or_default().to_owned())
    }

    /// Continues the numbering of the lane's prefix, or else of the last task.
    fn free_id(&self, edit: &TaskEdit, taken: &HashSet<Key>) -> String {
        let lane = edit.fields.iter().find(|(name, _)| *name == "lane").and_then(|(_, lane)| lane.as_ref()?.as_str());
        let lanes = self.root["lanes"].as_array().into_iter().flatten();
        let prefix = lanes
            .filter(|known| known["id"].as_str().map(Key::of) == lane.map(Key::of))
            .find_map(|lane| lane["prefix"].as_str());
        let numbered = self.ids(&["tasks"]).filter_map(|id| {
            let (stem, digits) = id.split_at(id.trim_end_matches(|c: char| c.is_ascii_digit()).len());
            Some((stem, digits.parse::<u32>().ok()?, digits.len()))
        });
        let model = numbered
            .clone()
            .filter(|(stem, ..)| prefix.is_none_or(|prefix| stem.trim_end_matches(['.', '-', '_']) == prefix))
            .last();
        let (stem, width) = match (model, prefix) {
            (Some((stem, _, width)), _) => (stem.to_owned(), width),
            (None, Some(prefix)) => (format!("{prefix}.",), 2),
            (None, None) => ("T-".to_owned(), 1),
        };
        let highest =
            numbered.filter(|(other, ..)| *other == stem).map(|(_, number, _)| u64::from(number)).max().unwrap_or(0);
        let candidates = (highest + 1..).map(|number| format!("{stem}{number:0width$}"));
        candidates
            .into_iter()
            .find(|id| !taken.contains(&Key::of(id)) && !Key::of(id).is_device_name())
            .expect("finitely many IDs are taken")
    }

    fn apply(&mut self, index: usize, edit: &TaskEdit) -> Result<()> {
        for (name, value) in &edit.fields {
            let value = value.as_ref().map(|value| match (*name, value.as_str()) {
                ("lane", Some(lane)) => self.spelling(&["lanes"], lane).into(),
                ("repo", Some(repo)) => self.spelling(&["repositories"], repo).into(),
                _ => value.clone(),
            });
            set(self.task(index), name, value);
        }
        for (list, entry) in &edit.remove {
            let is_removed = remove(self.task(index), list, entry)
                || (*list == "start" && remove(self.task(index), "complete", entry));
            if !is_removed {
                return Err(Error::usage(format!("`{entry}` is not in the task's `{list}`"))
                    .hint("see the task with `git delivery show`"));
            }
        }
        for (list, entry) in &edit.append {
            let entry =
                if *list == "start" { self.spelling(&["tasks", "adoptionSlices"], entry) } else { entry.clone() };
            append(self.task(index), list, entry);
        }
        edit.parent.as_ref().map_or(Ok(()), |parent| self.set_parent(index, parent.as_deref()))
    }

    /// The parent's complete edge is the rule; the child's `parent` field only says which edge to move later.
    fn set_parent(&mut self, index: usize, parent: Option<&str>) -> Result<()> {
        let id = self.task(index)["id"].as_str().unwrap_or_default().to_owned();
        let new = parent.map(|name| self.position(name)).transpose()?;
        let old = self.root["tasks"][index]["parent"].as_str().and_then(|name| self.position(name).ok());
        if let Some(old) = old.filter(|old| Some(*old) != new) {
            remove(self.task(old), "complete", &id);
        }
        let parent_id = new.map(|new| {
            append(self.task(new), "complete", id);
            self.task(new)["id"].clone()
        });
        set(self.task(index), "parent", parent_id);
        Ok(())
    }

    fn rename(&mut self, index: usize, new: &Id) {
        let old = Key::of(self.task(index)["id"].as_str().unwrap_or_default());
        let follow = |name: Option<&mut Value>| {
            if let Some(name) = name.filter(|name| name.as_str().is_some_and(|name| Key::of(name) == old)) {
                *name = new.as_str().into();
            }
        };
        follow(self.task(index).get_mut("id"));
        follow(self.root().get_mut("adoptionRoot"));
        for list in ["tasks", "adoptionSlices", "repositories"] {
            for item in self.root.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                ["parent", "adoptionTask"].into_iter().for_each(|field| follow(item.get_mut(field)));
                for edges in ["start", "complete"] {
                    for edge in item.get_mut(edges).and_then(Value::as_array_mut).into_iter().flatten() {
                        follow(if edge.is_object() { edge.get_mut("task") } else { Some(edge) });
                    }
                }
            }
        }
    }
}

/// How many lists and objects stand around a task.
const TASK_DEPTH: usize = 2;

/// The graph with only an ID for each task, and the text of each task.
fn outline(text: &str) -> Result<(Value, Vec<&str>), String> {
    let wrong_shape = || "`tasks` must be a list of objects".to_owned();
    let parse = |part: &str, depth: usize| json::parse_at_depth(part, depth).map_err(|fault| json::reason(&fault));
    json::check_values(text, 0)?;
    let members = json::members(text).map_err(|_| wrong_shape())?;
    let tasks = members.iter().find(|(key, _)| key == "tasks").and_then(|(_, list)| json::elements(list).ok());
    let tasks = tasks.filter(|tasks| tasks.iter().all(|task| task.starts_with('{'))).ok_or_else(wrong_shape)?;
    let mut root = Map::new();
    for (key, part) in members {
        let value = if key == "tasks" {
            let stand_in = |task: &&str| Ok(json!({ "id": parse(task, TASK_DEPTH)?["id"] }));
            Value::Array(tasks.par_iter().map(stand_in).collect::<Result<_, String>>()?)
        } else {
            parse(part, 1)?
        };
        if root.insert(key, value).is_some() {
            return Err("duplicate key".to_owned());
        }
    }
    Ok((root.into(), tasks))
}

/// Puts the whole task in the place of its ID, unless that has been done.
fn open(task: &mut Value, text: Option<&str>) {
    if let Some(text) = text {
        *task = json::parse_at_depth(text, TASK_DEPTH).expect("`outline` has parsed it");
    }
}

fn set(task: &mut Map<String, Value>, name: &str, value: Option<Value>) {
    match value {
        Some(value) => task.insert(name.to_owned(), value),
        None => task.shift_remove(name),
    };
}

/// Edges match by the task they name, whichever way they are written.
fn is_same(list: &str, item: &Value, entry: &str) -> bool {
    let text = item.as_str().or_else(|| item["task"].as_str()).unwrap_or_default();
    if matches!(list, "start" | "complete") { Key::of(text) == Key::of(entry) } else { text == entry }
}

fn append(task: &mut Map<String, Value>, list: &str, entry: String) {
    let value = task.entry(list).or_insert(Value::Null);
    match value {
        Value::Array(items) if items.iter().any(|item| is_same(list, item, &entry)) => {}
        Value::Array(items) => items.push(entry.into()),
        Value::Null => *value = json!([entry]),
        single => *single = json!([single.take(), entry]),
    }
}

fn remove(task: &mut Map<String, Value>, list: &str, entry: &str) -> bool {
    let Some(items) = task.get_mut(list).and_then(Value::as_array_mut) else { return false };
    let before = items.len();
    items.retain(|item| !is_same(list, item, entry));
    let removed = items.len() < before;
    if removed && items.is_empty() {
        task.shift_remove(list);
    }
    removed
}
