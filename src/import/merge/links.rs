//! From the names in a source to edges that leave the graph valid and hand out nothing that the source would not.

use std::collections::HashSet;

use super::Known;
use super::cycles::{self, Arc, Hold};
use super::existing::ExistingTask;
use super::names::IdPool;
use crate::base::{Error, Problem, Result};
use crate::import::item::check_implied_edges;
use crate::import::{ImportSource, ImportedItem, Shape, State};
use crate::model::plan::Key;
use crate::model::plan::ledger::Status;

/// How far down a parent's prerequisites reach, as in Beads.
const MAX_ANCESTORS: usize = 50;

/// One item's place in the graph, by node.
#[derive(Clone, Default)]
pub struct Links {
    pub start: Vec<usize>,
    pub complete: Vec<usize>,
    pub parents: Vec<usize>,
    pub is_group: bool,
    pub is_backlog: bool,
    /// A prerequisite of it is not among its edges.
    pub is_unsure: bool,
}

struct Linker<'a> {
    source: &'a ImportSource,
    names: &'a IdPool<'a>,
    /// By node.
    item_at: Vec<Option<usize>>,
    /// By item.
    links: Vec<Links>,
    notes: &'a mut Vec<Problem>,
}

impl Links {
    /// By item. `tasks` are those that the graph already has.
    pub fn resolve(
        tasks: &[ExistingTask],
        source: &ImportSource,
        names: &IdPool<'_>,
        known: &Known<'_>,
        notes: &mut Vec<Problem>,
    ) -> Result<Vec<Self>> {
        if let Some(item) = source.items.iter().find(|item| item.parents.len() > MAX_ANCESTORS) {
            let message = format_args!("it has more parents than the limit of {MAX_ANCESTORS}");
            return Err(Error::usage(item.note(message).to_string()));
        }
        let item_at = names.items_by_node();
        let mut linker = Linker { source, names, item_at, links: vec![Self::default(); source.items.len()], notes };
        (0..source.items.len()).for_each(|at| linker.link(at));
        linker.keep_complete_records_true(known);
        linker.choose_groups();
        if source.parents_gate_children {
            linker.pass_down()?;
        }
        // Somebody who edits an export sees the whole plan. A cycle is then their mistake, which its check refuses.
        if names.is_edited_export() {
            linker.hold_back_removed_tasks(tasks.len());
        } else {
            linker.break_cycles(tasks);
        }
        for (links, item) in linker.links.iter_mut().zip(&source.items) {
            links.is_backlog |= item.state == State::Backlog || (links.is_unsure && !item.state.is_closed());
        }
        Ok(linker.links)
    }
}

impl<'a> Linker<'a> {
    fn item(&self, node: usize) -> Option<&'a ImportedItem> {
        self.item_at[node].map(|at| &self.source.items[at])
    }

    fn is_closed(&self, node: usize) -> bool {
        self.item(node).is_some_and(|item| item.state.is_closed())
    }

    /// Notes what became of an edge of the item `at`. If the source may still mean it to wait, it is held back.
    fn report(&mut self, at: usize, holds_back: bool, message: String) {
        let item = &self.source.items[at];
        self.links[at].is_unsure |= holds_back;
        let effect = if holds_back && !item.state.is_closed() { "; it goes to the backlog" } else { "" };
        self.notes.push(item.note(message + effect));
    }

    fn link(&mut self, at: usize) {
        let item = &self.source.items[at];
        let said = |field: &str, names: &'a [String]| if self.names.speaks_of(at, field) { names } else { &[] };
        let (start, complete, parents) =
            (said("start", &item.start), said("complete", &item.complete), said("parent", &item.parents));
        self.links[at].start = start.iter().filter_map(|name| self.prerequisite(at, name)).collect();
        let complete: Vec<usize> = complete.iter().filter_map(|name| self.prerequisite(at, name)).collect();
        self.links[at].complete.extend(complete);
        for name in &item.unresolved {
            self.report(
                at,
                true,
                format!("dropped its dependency on `{name}`, which names no single task of the source"),
            );
        }
        for name in parents {
            match self.names.find(name).and_then(|(parent, _)| self.item_at[parent]).filter(|parent| *parent != at) {
                Some(parent) => {
                    self.links[at].parents.push(self.names.nodes[parent]);
                    if item.state != State::Cancelled && (!item.is_optional || self.source.items[parent].is_optional) {
                        self.links[parent].complete.push(self.names.nodes[at]);
                    }
                }
                None => {
                    self.report(at, false, format!("dropped its parent `{name}`, which is no other task of the source"))
                }
            }
        }
    }

    fn prerequisite(&mut self, at: usize, name: &str) -> Option<usize> {
        let (holds_back, what) = match self.names.find(name).map(|(node, shared)| (node, shared, self.item(node))) {
            None | Some((_, _, None)) if self.source.deleted.contains(name) => (false, "which was deleted"),
            None => (true, "which does not exist"),
            Some((_, true, _)) => (true, "which names several tasks"),
            Some((node, ..)) if node == self.names.nodes[at] => (true, "which is itself"),
            Some((_, _, Some(other))) if other.is_dead_end => (true, "which the source never counts as finished"),
            Some((_, _, Some(other))) if other.state == State::Cancelled => (false, "which was cancelled"),
            Some((node, ..)) => return Some(node),
        };
        self.report(at, holds_back, format!("dropped its dependency on `{name}`, {what}"));
        None
    }

    /// An untouched row of the plan's own export is no new task: its task has been removed or renamed since.
    fn hold_back_removed_tasks(&mut self, first_new: usize) {
        for (at, item) in self.source.items.iter().enumerate() {
            if self.names.nodes[at] >= first_new && item.edits.as_ref().is_some_and(|edits| edits.fields.is_empty()) {
                self.report(at, true, "it has been removed or renamed since the export".to_owned());
            }
        }
    }

    /// A task that the ledger calls `complete` cannot gain an open complete edge.
    fn keep_complete_records_true(&mut self, known: &Known<'_>) {
        let names = self.names;
        let recorded = |node: usize| (known.ledger)(&Key::of(&names.ids[node]));
        for (at, &node) in names.nodes.iter().enumerate() {
            if !self.links[at].complete.is_empty() && recorded(node) == Some(Status::Complete) {
                let is_met = |other: &usize| match recorded(*other) {
                    Some(status) => status.is_complete(),
                    None => self.is_closed(*other) && !(known.is_held)(&Key::of(&names.ids[*other])),
                };
                let (met, open): (Vec<usize>, Vec<usize>) =
                    self.links[at].complete.iter().partition(|other| is_met(other));
                self.links[at].complete = met;
                for other in open {
                    self.report(
                        at,
                        false,
                        format!("already complete here, so it does not wait for {}", names.ids[other]),
                    );
                }
            }
        }
    }

    /// A group is complete once its children are, so an open epic with no open child would let others start early.
    fn choose_groups(&mut self) {
        let open = self.links.iter().zip(&self.source.items).filter(|(_, item)| !item.state.is_closed());
        let awaited: HashSet<usize> =
            open.flat_map(|(links, _)| links.start.iter().chain(&links.complete)).copied().collect();
        for (at, item) in self.source.items.iter().enumerate() {
            let children = &self.links[at].complete;
            let (has_children, has_open_child) =
                (!children.is_empty(), children.iter().any(|&child| !self.is_closed(child)));
            self.links[at].is_group = match item.shape {
                Shape::Work => false,
                Shape::Epic if self.names.edits[at].is_some() => true,
                Shape::Group => true,
                Shape::Outline => has_open_child || (has_children && item.state.is_closed()),
                Shape::Epic if has_open_child || item.state.is_closed() => true,
                Shape::Epic if !has_children => {
                    self.links[at].is_backlog = true;
                    self.notes.push(item.note("an epic with no children; it goes to the backlog as an ordinary task"));
                    false
                }
                Shape::Epic if awaited.contains(&self.names.nodes[at]) => {
                    self.notes.push(
                        item.note("an open epic whose children are finished; it stays a task, as others wait for it"),
                    );
                    false
                }
                Shape::Epic => true,
            };
        }
    }

    /// Nearest first.
    fn ancestors(&self, node: usize) -> Vec<usize> {
        let parents = |node: usize| self.item_at[node].into_iter().flat_map(|at| &self.links[at].parents).copied();
        let (mut found, mut next): (Vec<usize>, usize) = (parents(node).collect(), 0);
        while next < found.len() && found.len() < MAX_ANCESTORS {
            found.extend(parents(found[next]));
            next += 1;
        }
        found
    }

    /// Gives each open item the unfinished prerequisites of its ancestors, except those inside the same family.
    fn pass_down(&mut self) -> Result<()> {
        let outside = |(links, &node): (&Links, &usize)| {
            let is_outside = |other: &usize| !self.is_closed(*other) && !self.ancestors(*other).contains(&node);
            (links.start.iter().copied().filter(is_outside).collect(), links.is_unsure)
        };
        let gates: Vec<(Vec<usize>, bool)> = self.links.iter().zip(&self.names.nodes).map(outside).collect();
        let mut edges = self.source.implied_edges;
        for (at, &node) in
            self.names.nodes.iter().enumerate().filter(|(at, _)| !self.source.items[*at].state.is_closed())
        {
            for above in self.ancestors(node) {
                let (start, is_unsure) = &gates[self.item_at[above].expect("a parent is an item")];
                edges += start.len();
                check_implied_edges(edges)?;
                self.links[at].start.extend(start.iter().filter(|other| **other != node));
                if *is_unsure && !self.links[at].is_unsure {
                    self.report(
                        at,
                        true,
                        format!("a prerequisite of its parent {} is unresolved", self.names.ids[above]),
                    );
                }
            }
        }
        Ok(())
    }

    /// Drops the source's edges that would deadlock, among themselves or with edges written here.
    fn break_cycles(&mut self, tasks: &[ExistingTask]) {
        let names = self.names;
        let (delivered, complete) = (|node: usize| node * 2, |node: usize| node * 2 + 1);
        let (mut arcs, mut edges) = (Vec::new(), Vec::new());
        let mut fixed = Vec::new();
        for node in 0..names.ids.len() {
            let (task, at) = (tasks.get(node), self.item_at[node]);
            let mark = task.filter(|_| at.is_some()).map(ExistingTask::mark).unwrap_or_default();
            let is_group = at.is_some_and(|at| self.links[at].is_group)
                || (task.is_some_and(|task| task.is_group) && !mark.gave_field("kind"));
            fixed.push(Arc { waiter: complete(node), need: delivered(node), hold: Hold::Fixed });
            for (list, is_start) in [("start", true), ("complete", false)] {
                let waiter = if is_start || is_group { delivered(node) } else { complete(node) };
                let need = |other: usize, is_release: bool| {
                    if is_start && !is_release { delivered(other) } else { complete(other) }
                };
                let gave = mark.gave(list);
                let mut present = HashSet::new();
                for edge in task.into_iter().flat_map(|task| if is_start { &task.start } else { &task.complete }) {
                    let Some(other) = names.existing(&edge.task) else { continue };
                    present.insert(other);
                    if !gave(&edge.task) {
                        fixed.push(Arc { waiter, need: need(other, edge.is_release), hold: Hold::Fixed });
                    }
                }
                let Some(at) = at else { continue };
                let wanted = self.links[at].list(is_start);
                let mut once = HashSet::new();
                wanted.retain(|other| once.insert(*other));
                // An edge that was removed here stays removed, and so closes no cycle.
                for &other in wanted.iter().filter(|other| present.contains(other) || !gave(&names.ids[**other])) {
                    arcs.push(Arc {
                        waiter,
                        need: need(other, false),
                        hold: if is_start { Hold::Loose } else { Hold::Firm },
                    });
                    edges.push((at, is_start, other));
                }
            }
        }
        arcs.append(&mut fixed);
        let broken = edges.into_iter().zip(cycles::broken(names.ids.len() * 2, &arcs));
        let broken: Vec<(usize, bool, usize)> =
            broken.filter_map(|(edge, is_broken)| is_broken.then_some(edge)).collect();
        for &(at, is_start, other) in &broken {
            let holds_back = !self.is_closed(other);
            self.report(at, holds_back, format!("dropped its circular dependency on `{}`", names.ids[other]));
            if let Some(child) = self.item_at[other].filter(|_| !is_start) {
                self.links[child].parents.retain(|parent| *parent != names.nodes[at]);
                // With a child gone, a group could count as complete while the source has it open.
                self.links[at].is_group &= !holds_back;
            }
        }
        let broken: HashSet<_> = broken.into_iter().collect();
        for (at, links) in self.links.iter_mut().enumerate().filter(|_| !broken.is_empty()) {
            for is_start in [true, false] {
                links.list(is_start).retain(|other| !broken.contains(&(at, is_start, *other)));
            }
        }
    }
}

impl Links {
    fn list(&mut self, is_start: bool) -> &mut Vec<usize> {
        if is_start { &mut self.start } else { &mut self.complete }
    }
}
