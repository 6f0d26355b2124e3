//! The record branches of one snapshot.

use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::base::{Oid, Timestamp};
use crate::model::plan::{Graph, Key, TaskIx};
use crate::model::record::{Epoch, Item, Kind, Stored, Summary, Unreadable};

/// One record branch as it was seen.
#[derive(Clone, Debug)]
pub struct Observed {
    pub item: Item,
    pub branch: CompactString,
    /// `None` if the record is archived, or its branch should exist and does not.
    pub tip: Option<Oid>,
    pub content: Result<Stored, Unreadable>,
    /// The highest epoch that this clone knows from commits which the branch no longer holds.
    pub lost_epoch: Option<Epoch>,
    pub archived: Option<Box<Archived>>,
}

/// What the archive has of a task's record.
#[derive(Clone, Debug)]
pub struct Archived {
    /// The file with its history.
    pub file: Oid,
    /// The last commit in that history, if the file can be read.
    pub commit: Option<Oid>,
    /// The task has had a branch since, which counts instead.
    pub is_continued: bool,
}

impl Observed {
    pub fn new(item: Item, branch: &str, tip: Option<Oid>, content: Result<Stored, Unreadable>) -> Self {
        let content = content.and_then(|stored| match &stored.summary {
            summary if summary.item == item => Ok(stored),
            Summary { item, id, .. } => {
                Err(Unreadable::Fault(format!("it holds the record of the {} {id}", item.kind)))
            }
        });
        Self { item, branch: branch.into(), tip, content, lost_epoch: None, archived: None }
    }

    /// Whether the content is the archive's.
    pub fn is_archived(&self) -> bool {
        self.archived.as_ref().is_some_and(|archived| !archived.is_continued)
    }

    /// Whether the task has a branch that counts for nothing.
    pub fn is_void(&self) -> bool {
        self.is_archived() && self.tip.is_some()
    }

    /// The commit that wrote the content.
    pub fn commit(&self) -> Option<Oid> {
        if self.is_archived() { self.archived.as_ref()?.commit } else { self.tip }
    }

    pub fn stored(&self) -> Option<&Stored> {
        self.content.as_ref().ok()
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.stored().map(|stored| &stored.summary)
    }

    /// The record's ID, or the key if it is unreadable.
    pub fn name(&self) -> &str {
        self.summary().map_or(self.item.key.as_str(), |summary| &summary.id)
    }

    pub fn errors(&self) -> Vec<String> {
        self.content.as_ref().err().map(ToString::to_string).into_iter().collect()
    }

    pub fn invalidate(&mut self, fault: String) {
        self.lost_epoch = self.lost_epoch.max(self.summary().map(|summary| summary.epoch));
        self.content = Err(Unreadable::Fault(fault));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Records {
    /// One for each item, in their order.
    by_item: Vec<Observed>,
    /// By task, the place of its claim in `by_item`.
    by_task: Vec<Option<u32>>,
    /// Branches in a records folder whose name is not a key. They are reported, and stand for no item.
    pub misnamed: Vec<Observed>,
    /// People's own branches with the name of a claim. One counts, as invalid, only if the graph has its task.
    pub foreign: Vec<Observed>,
}

impl Records {
    pub fn new(mut observed: Vec<Observed>, misnamed: Vec<Observed>) -> Self {
        // By branch too, so that every clone picks the same of two twins. They mostly come in order already.
        let order = |a: &Observed, b: &Observed| (&a.item, &a.branch).cmp(&(&b.item, &b.branch));
        if !observed.is_sorted_by(|a, b| order(a, b).is_le()) {
            observed.sort_by(order);
        }
        observed.dedup_by(|other, kept| {
            let is_twin = other.item == kept.item;
            if is_twin {
                reconcile(kept, other);
            }
            is_twin
        });
        Self { by_item: observed, by_task: Vec::new(), misnamed, foreign: Vec::new() }
    }

    pub fn get(&self, item: &Item) -> Option<&Observed> {
        self.by_item.binary_search_by(|observed| observed.item.cmp(item)).ok().map(|at| &self.by_item[at])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Observed> {
        self.by_item.iter().chain(&self.misnamed)
    }

    /// Puts each of `records` in the place of what its item had, if anything.
    pub(super) fn replace(&mut self, mut records: Vec<Observed>, graph: Option<&Graph>) {
        // The sort is stable, so of two records of one item the new one stays.
        records.append(&mut self.by_item);
        records.sort_by(|a, b| a.item.cmp(&b.item));
        records.dedup_by(|other, kept| other.item == kept.item);
        self.by_item = records;
        if let Some(graph) = graph {
            self.check_against(graph);
        }
    }

    pub(super) fn claim_of(&self, task: TaskIx) -> Option<&Observed> {
        self.by_task[task.index()].map(|at| &self.by_item[at as usize])
    }

    /// Finds each task's claim, and marks the records of items that `graph` does not have.
    pub(super) fn check_against(&mut self, graph: &Graph) {
        for branch in self.foreign.drain(..).filter(|branch| graph.find(&branch.item.key).is_some()) {
            if let Err(at) = self.by_item.binary_search_by(|observed| observed.item.cmp(&branch.item)) {
                self.by_item.insert(at, branch);
            }
        }
        self.by_task = vec![None; graph.tasks.len()];
        // Both are in key order, so one pass does it.
        let mut tasks = graph.by_key().iter().copied().peekable();
        for (at, observed) in self.by_item.iter_mut().enumerate() {
            let item = &observed.item;
            let is_known = match item.kind {
                Kind::Task => {
                    while tasks.next_if(|&task| graph[task].key < item.key).is_some() {}
                    let task = tasks.next_if(|&task| graph[task].key == item.key);
                    task.inspect(|task| self.by_task[task.index()] = Some(at as u32)).is_some()
                }
                Kind::Lease => graph.resources.iter().any(|resource| resource.key() == item.key),
                Kind::Role => graph.repositories.iter().any(|repository| Item::role(repository) == *item),
            };
            if !is_known && let Some(summary) = observed.summary() {
                let (id, lease_until) = (summary.id.to_string(), summary.lease_until);
                observed.lost_epoch = observed.lost_epoch.max(Some(summary.epoch));
                observed.content = Err(Unreadable::NotInGraph { id, lease_until, renamed_to: None });
            }
        }
        // A renamed task gets the record of its old ID. That is invalid, so nobody can begin its work a second time.
        for (at, observed) in self.by_item.iter().enumerate() {
            if let Err(Unreadable::NotInGraph { renamed_to: Some(key), .. }) = &observed.content
                && let Some(task) = graph.find(key)
            {
                self.by_task[task.index()].get_or_insert(at as u32);
            }
        }
    }

    /// The tasks that have left the graph with a lease that runs to `cutoff` or later.
    pub fn held_outside_graph(&self, cutoff: Timestamp) -> Vec<Key> {
        let is_held = |observed: &&Observed| matches!(&observed.content, Err(Unreadable::NotInGraph { lease_until, .. }) if *lease_until >= Some(cutoff));
        let tasks = self.by_item.iter().filter(is_held).filter(|observed| observed.item.kind == Kind::Task);
        tasks.map(|observed| observed.item.key.clone()).collect()
    }

    /// Notes the new key of each such task that `renames` has.
    pub fn follow_renames(&mut self, graph: &Graph, renames: &BTreeMap<Key, Key>) {
        for observed in self.by_item.iter_mut().filter(|observed| observed.item.kind == Kind::Task) {
            if let Err(Unreadable::NotInGraph { renamed_to, .. }) = &mut observed.content {
                *renamed_to = renames.get(&observed.item.key).cloned();
            }
        }
        self.check_against(graph);
    }
}

/// One item has branches under two prefixes only if two claims raced a change of `refPrefix`.
/// The held or later one counts; with two owners neither does, until one has let go.
fn reconcile(kept: &mut Observed, other: &mut Observed) {
    let rank = |observed: &Observed| observed.summary().map(|summary| (summary.state.is_held(), summary.epoch));
    let both_held = [&*kept, &*other].iter().all(|observed| rank(observed).is_some_and(|(held, _)| held));
    if other.content.is_err() || (kept.content.is_ok() && rank(other) > rank(kept)) {
        std::mem::swap(kept, other);
    }
    if both_held {
        kept.invalidate(format!("{} and {} both name an owner", kept.branch, other.branch));
    }
}
