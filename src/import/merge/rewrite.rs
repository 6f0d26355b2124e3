//! Writing the graph's new file, one task at a time, so that a large plan is in memory only as text.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::existing::ExistingTask;
use super::links::Links;
use super::mark::{Applied, MarkUpdate};
use super::names::IdPool;
use super::placement::{Placement, declared};
use super::{ImportSource, Known, edits};
use crate::base::json::Sink;
use crate::base::text;
use crate::model::plan::Key;
use crate::model::plan::edit::Document;
use crate::model::plan::ledger::Status;

type Fields = Map<String, Value>;

/// All that has been decided of a source's items. The lists are by item, and `existing` is by node.
pub struct GraphRewrite<'a> {
    pub source: &'a ImportSource,
    pub origin: &'a str,
    pub known: &'a Known<'a>,
    pub existing: &'a [ExistingTask],
    pub names: &'a IdPool<'a>,
    pub links: &'a [Links],
    pub placements: &'a [Placement],
}

pub struct Rewritten {
    /// By item.
    pub applied: Vec<Applied>,
    /// The nodes that have left the source, and have now gone to the backlog.
    pub shelved: Vec<usize>,
}

impl GraphRewrite<'_> {
    pub fn run(&self, document: &Document<'_>, out: Sink<'_>) -> Rewritten {
        let first = |list: &str| declared(document.root(), list)[0].into();
        let defaults: [(&str, Value); 4] =
            [("priority", 2.into()), ("size", "M".into()), ("lane", first("lanes")), ("repo", first("repositories"))];
        let fields_in_use = self.source.items.iter().flat_map(|item| item.fields.keys()).map(String::as_str).collect();
        let mut applied = vec![Applied::default(); self.source.items.len()];
        let mut shelved = Vec::new();
        let moved_children = self.moved_children();
        let new_version = |(node, item): (usize, Option<usize>)| {
            let is_new = node >= self.existing.len();
            let moved = moved_children.get(&node);
            if item.is_none() && moved.is_none() && !self.is_to_be_shelved(node) {
                return None;
            }
            let mut task = if is_new { json!({ "id": self.names.ids[node] }) } else { document.read_task(node) };
            let fields = task.as_object_mut().expect("a document's tasks are objects");
            let has_lost_child = moved.is_some_and(|children| edits::remove_children(fields, children));
            let has_changed = match item {
                Some(at) => {
                    applied[at] = self.apply(at, fields, &defaults, &fields_in_use);
                    applied[at].has_changed |= has_lost_child;
                    applied[at].has_changed
                }
                None if !self.is_to_be_shelved(node) => false,
                None => {
                    let is_first_time = self.existing[node].mark().shelve(fields);
                    shelved.extend(is_first_time.then_some(node));
                    is_first_time
                }
            };
            (is_new || has_changed || has_lost_child).then_some(task)
        };
        document.finish_with(self.names.items_by_node().into_iter().enumerate().map(new_version), out);
        Rewritten { applied, shelved }
    }

    /// The held or finished task that the item `at` may repeat, if that keeps its new task in the backlog.
    pub fn rival(&self, at: usize) -> Option<usize> {
        let is_new_work = self.is_new(at) && !self.source.items[at].state.is_closed() && !self.links[at].is_group;
        self.names.rivals[at].filter(|_| is_new_work)
    }

    pub fn is_new(&self, at: usize) -> bool {
        self.names.nodes[at] >= self.existing.len()
    }

    /// By node: the children whose row of the plan's own export now names another parent, or none.
    fn moved_children(&self) -> HashMap<usize, Vec<&str>> {
        let mut moved: HashMap<usize, Vec<&str>> = HashMap::new();
        for (at, &node) in self.names.nodes.iter().enumerate() {
            if self.names.edits[at].is_some_and(|edits| edits.has("parent"))
                && let Some(task) = self.existing.get(node)
                && let Some(old) = task.parent.as_ref().and_then(|name| self.names.existing(name))
                && !self.links[at].parents.contains(&old)
                // A name that is no task's is a slip, and the old parent must not finish because of it.
                && self.links[at].parents.len() == self.source.items[at].parents.len()
            {
                moved.entry(old).or_default().push(&task.id);
            }
        }
        moved
    }

    fn is_to_be_shelved(&self, node: usize) -> bool {
        self.names.missing.binary_search(&node).is_ok()
            && (self.known.ledger)(&Key::of(&self.names.ids[node])).is_none()
    }

    fn apply(
        &self,
        at: usize,
        task: &mut Fields,
        defaults: &[(&str, Value)],
        fields_in_use: &HashSet<&str>,
    ) -> Applied {
        let (item, mut wanted) = (&self.source.items[at], self.wanted(at));
        if let Some(row) = self.names.edits[at] {
            wanted.retain(|name, _| !item.claim_fields.contains(&name.as_str()));
            return edits::apply(task, &wanted, row, &self.links[at], self.is_frozen(at));
        }
        let base = self.existing.get(self.names.nodes[at]).map(ExistingTask::mark).unwrap_or_default();
        if !self.is_new(at) {
            // Its claim already keeps a task written here from being handed out.
            if !base.gave_field("title") {
                wanted.retain(|name, _| !item.claim_fields.contains(&name.as_str()));
            }
            // An export spells out the defaults that a task leaves unsaid.
            wanted.retain(|name, value| {
                let is_default = defaults.iter().any(|(field, default)| field == name && default == value);
                !is_default || task.contains_key(name) || base.gave_field(name)
            });
        }
        let update = MarkUpdate {
            origin: self.origin,
            id: &self.names.identities[at],
            fields_in_use,
            is_closed: item.state.is_closed(),
            is_frozen: self.is_frozen(at),
        };
        let applied = base.apply(task, wanted, &update);
        // This stage is left out of the mark, so that it stays until somebody changes it here.
        if self.rival(at).is_some() {
            task.insert("stage".to_owned(), "backlog".into());
        }
        applied
    }

    /// Whether the item's task is held or finished, and stays so.
    fn is_frozen(&self, at: usize) -> bool {
        let key = Key::of(&self.names.ids[self.names.nodes[at]]);
        let is_reopened = !self.source.items[at].state.is_closed()
            && matches!((self.known.ledger)(&key), Some(Status::Inherited | Status::Superseded));
        !self.is_new(at) && (self.known.is_started)(&key) && !is_reopened
    }

    /// The task that the source asks for.
    fn wanted(&self, at: usize) -> Fields {
        let (item, links, placement) = (&self.source.items[at], &self.links[at], &self.placements[at]);
        let id = |node: &usize| self.names.ids[*node].as_str();
        let title = Some(text::fold(&item.title)).filter(|title| !title.is_empty());
        let own: [(&str, Value); 9] = [
            ("title", title.unwrap_or_else(|| format!("Untitled {}", item.id)).into()),
            ("kind", links.is_group.then_some("group").into()),
            ("stage", links.is_backlog.then_some("backlog").into()),
            ("priority", item.priority.into()),
            ("labels", item.distinct_labels().collect()),
            ("author", item.author.as_deref().into()),
            ("parent", links.parents.first().map(id).into()),
            ("start", links.start.iter().map(id).collect()),
            ("complete", links.complete.iter().map(id).collect()),
        ];
        let others = item.fields.iter().map(|(name, value)| match name.as_str() {
            "lane" => ("lane", placement.lane.as_deref().into()),
            "repo" => ("repo", placement.repo.as_deref().into()),
            name => (name, value.clone()),
        });
        let is_given = |value: &Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
        let given = own.into_iter().chain(others).filter(|(_, value)| is_given(value));
        given.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
