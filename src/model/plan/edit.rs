//! Changes to the graph's JSON. The result goes through `json::patch`, so the file changes only where its value did.

use std::borrow::Cow;
use std::collections::HashSet;

use compact_str::CompactString;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::graph::REQUEST_FIELDS;
use super::{Id, Key};
use crate::base::json::Sink;
use crate::base::{Error, Result, json, text};

/// A graph file, open for editing. It need not be valid: an edit may be the repair.
pub struct Document<'a> {
    /// With its byte order mark, if it has one.
    text: &'a str,
    /// Its `tasks` is an empty list.
    root: Value,
    /// The text of the list of tasks.
    list: &'a str,
    tasks: Vec<LazyTask<'a>>,
}

/// A task stays text until an edit opens it, since a parsed graph takes three times the memory of its file.
enum LazyTask<'a> {
    Unopened { id: CompactString, text: &'a str },
    Open(Value),
}

impl LazyTask<'_> {
    fn id(&self) -> &str {
        match self {
            Self::Unopened { id, .. } => id,
            Self::Open(task) => id_of(task),
        }
    }

    fn read(&self) -> Value {
        match self {
            Self::Unopened { text, .. } => json::parse_at_depth(text, TASK_DEPTH).expect("`outline` has parsed it"),
            Self::Open(task) => task.clone(),
        }
    }

    fn open(&mut self) -> &mut Map<String, Value> {
        if let Self::Unopened { .. } = self {
            *self = Self::Open(self.read());
        }
        let Self::Open(Value::Object(task)) = self else { unreachable!("`outline` lets only objects in") };
        task
    }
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
        let with_mark = str::from_utf8(bytes).expect("it was just decoded");
        // Only a parse of the whole file tells the line of a fault.
        let document = Self::outline(text)
            .map_err(|reason| broken(json::parse(text).err().map_or(reason, |fault| fault.to_string())))?;
        Ok(Self { text: with_mark, ..document })
    }

    /// The graph with every task unopened.
    fn outline(text: &'a str) -> Result<Self, String> {
        let wrong_shape = || "`tasks` must be a list of objects".to_owned();
        let parse = |part: &str, depth: usize| json::parse_at_depth(part, depth).map_err(|fault| json::reason(&fault));
        json::check_values(text, 0)?;
        let members = json::members(text).map_err(|_| wrong_shape())?;
        let &(_, list) = members.iter().find(|(key, _)| key == "tasks").ok_or_else(wrong_shape)?;
        let tasks = json::elements(list).ok().filter(|tasks| tasks.iter().all(|task| task.starts_with('{')));
        let unopened = |text: &'a str| Ok(LazyTask::Unopened { id: id_of(&parse(text, TASK_DEPTH)?).into(), text });
        let tasks = tasks.ok_or_else(wrong_shape)?.into_par_iter().map(unopened).collect::<Result<_, String>>()?;
        let mut root = Map::new();
        for (key, part) in members {
            let value = if key == "tasks" { json!([]) } else { parse(part, 1)? };
            if root.insert(key, value).is_some() {
                return Err("duplicate key".to_owned());
            }
        }
        Ok(Self { text, root: root.into(), list, tasks })
    }

    /// Writes the file's new content.
    pub fn finish(&self, out: Sink<'_>) {
        self.finish_with(self.tasks.iter().map(|_| None), out);
    }

    /// The same with new versions of the tasks, in their order, and then more tasks. `None` leaves one as it is.
    /// This is for an edit of many tasks, which need not all be open at once.
    pub fn finish_with(&self, tasks: impl Iterator<Item = Option<Value>>, out: Sink<'_>) {
        let tasks = tasks.enumerate().map(|(index, new)| match (new, self.tasks.get(index)) {
            (None, Some(LazyTask::Open(task))) => Some(Cow::Borrowed(task)),
            (new, _) => new.map(Cow::Owned),
        });
        json::patch_with_list(self.text, &self.root, self.list, tasks, out);
    }

    /// The graph without its tasks.
    pub fn root(&self) -> &Value {
        &self.root
    }

    pub fn root_mut(&mut self) -> &mut Value {
        &mut self.root
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// A copy of a task.
    pub fn read_task(&self, index: usize) -> Value {
        self.tasks[index].read()
    }

    fn task(&mut self, index: usize) -> &mut Map<String, Value> {
        self.tasks[index].open()
    }

    pub fn task_named(&mut self, name: &str) -> Result<&mut Map<String, Value>> {
        self.position(name).map(|index| self.task(index))
    }

    /// Appends `task` as it is, and returns its position.
    pub fn push(&mut self, task: Map<String, Value>) -> usize {
        self.tasks.push(LazyTask::Open(task.into()));
        self.tasks.len() - 1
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
        let tasks = if lists.contains(&"tasks") { &self.tasks[..] } else { &[] };
        let others = lists.iter().filter_map(|list| self.root[list].as_array()).flatten();
        tasks.iter().map(LazyTask::id).chain(others.map(id_of))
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
        let index = self.push(Map::from_iter([("id".to_owned(), id.as_str().into())]));
        self.apply(index, edit).map(|()| id)
    }

    /// Changes the task called `name` and returns its ID.
    pub fn edit(&mut self, name: &str, edit: &TaskEdit) -> Result<String> {
        let index = self.position(name)?;
        if let Some(new) = &edit.id {
            self.rename(index, new);
        }
        self.apply(index, edit)?;
        Ok(self.tasks[index].id().to_owned())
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
        let id = self.tasks[index].id().to_owned();
        let new = parent.map(|name| self.position(name)).transpose()?;
        let old = self.read_task(index)["parent"].as_str().and_then(|name| self.position(name).ok());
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
        let old = Key::of(self.tasks[index].id());
        let follow = |name: Option<&mut Value>| {
            let name = name.filter(|name| name.as_str().is_some_and(|name| Key::of(name) == old));
            name.map(|name| *name = new.as_str().into()).is_some()
        };
        self.task(index).insert("id".to_owned(), new.as_str().into());
        follow(self.root.get_mut("adoptionRoot"));
        for list in ["adoptionSlices", "repositories"] {
            for item in self.root.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                follow_links(item, follow);
            }
        }
        self.tasks.par_iter_mut().for_each(|task| {
            let mut copy = task.read();
            if follow_links(&mut copy, follow) {
                *task = LazyTask::Open(copy);
            }
        });
    }
}

/// How many lists and objects stand around a task.
const TASK_DEPTH: usize = 2;

/// The ID of a task, a lane or the like. Empty if it has none.
pub fn id_of(item: &Value) -> &str {
    item["id"].as_str().unwrap_or_default()
}

/// Gives `follow` each place in which `item` may name a task. True if it changed any.
fn follow_links(item: &mut Value, follow: impl Fn(Option<&mut Value>) -> bool) -> bool {
    let mut has_changed = false;
    for field in ["parent", "adoptionTask"] {
        has_changed |= follow(item.get_mut(field));
    }
    for edges in ["start", "complete"] {
        for edge in item.get_mut(edges).and_then(Value::as_array_mut).into_iter().flatten() {
            has_changed |= follow(if edge.is_object() { edge.get_mut("task") } else { Some(edge) });
        }
    }
    has_changed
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
