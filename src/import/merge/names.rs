//! Which task of the graph each item is, and which ID a new one gets.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Known;
use super::existing::ExistingTask;
use super::kin::Kin;
use super::matching::{Matches, match_items};
use crate::base::{Problem, fingerprint};
use crate::import::checksums::RowEdits;
use crate::import::{ImportSource, ImportedItem};
use crate::model::plan::edit::id_of;
use crate::model::plan::{Id, Key};

/// A node is a position in the graph's `tasks` once the new ones are appended.
pub struct IdPool<'a> {
    /// By node.
    pub ids: Vec<String>,
    /// By item.
    pub nodes: Vec<usize>,
    /// By item: its ID in the source, with `#2` on the second to bear it.
    pub identities: Vec<String>,
    /// By item: a held or finished task whose work this new item may repeat.
    pub rivals: Vec<Option<usize>>,
    /// By item: what was edited in it, if it was exported from the very task that it stands for.
    pub edits: Vec<Option<&'a RowEdits>>,
    /// The nodes that an earlier import brought and that the source no longer has, in order.
    pub missing: Vec<usize>,
    /// The first item with each ID, and how many bear it.
    exact: HashMap<&'a str, (usize, usize)>,
    loose: HashMap<Key, usize>,
    earlier: HashMap<String, usize>,
    by_key: HashMap<Key, usize>,
}

impl<'a> IdPool<'a> {
    pub fn assign(
        root: &Value,
        tasks: &[ExistingTask],
        source: &'a ImportSource,
        kin: &Kin,
        known: &Known<'_>,
        notes: &mut Vec<Problem>,
    ) -> Self {
        let list = |name: &str| root[name].as_array().map_or(&[][..], Vec::as_slice);
        let mut exact = HashMap::with_capacity(source.items.len());
        let identify = |(at, item): (usize, &'a ImportedItem)| {
            let (_, bearers) = exact.entry(item.id.as_str()).or_insert((at, 0));
            *bearers += 1;
            if *bearers == 1 { item.id.clone() } else { format!("{}#{bearers}", item.id) }
        };
        let identities: Vec<String> = source.items.iter().enumerate().map(identify).collect();
        let by_key: HashMap<Key, usize> = tasks.iter().map(|task| Key::of(&task.id)).zip(0..).collect();
        let Matches { nodes, rivals } = match_items(tasks, source, &identities, kin, known);
        let edits_of = |(node, item): (&Option<usize>, &'a ImportedItem)| {
            let task = &tasks[node.filter(|_| kin.is_own_export)?];
            item.edits.as_ref().filter(|edits| edits.is_of(task.origin()))
        };
        let edits: Vec<_> = nodes.iter().zip(&source.items).map(edits_of).collect();
        let mut is_matched = vec![false; tasks.len()];
        nodes.iter().flatten().for_each(|&node| is_matched[node] = true);
        let unmatched = || {
            let marked = tasks.iter().enumerate().filter_map(|(node, task)| Some((node, task.provenance()?)));
            marked.filter(|(node, _)| !is_matched[*node])
        };
        let earlier = unmatched().filter(|(_, (from, _))| kin.origins.contains(*from));
        let earlier = earlier.map(|(node, (_, id))| (id.to_owned(), node)).collect();
        let is_selection = source.is_partial || edits.iter().any(Option::is_some);
        let missing = unmatched().filter(|(_, (from, _))| *from == kin.origin && !is_selection);
        let missing = missing.map(|(node, _)| node).collect();

        let is_foreign = |&node: &usize| tasks[node].provenance().is_none_or(|(from, _)| !kin.origins.contains(from));
        let clashes = || identities.iter().filter_map(|id| by_key.get(&Key::of(id))).any(is_foreign);
        let is_prefixed = |prefix: &str| match nodes.iter().flatten().next() {
            Some(&node) => tasks[node].id.starts_with(&format!("{prefix}.")),
            None => clashes(),
        };
        let prefix = source.id_prefix.as_deref().filter(|prefix| is_prefixed(prefix));
        if let Some(prefix) = prefix.filter(|_| nodes.iter().all(Option::is_none)) {
            notes.push(Problem::new(
                &source.origin,
                None,
                format!("its IDs are taken, so they start with `{prefix}.`"),
            ));
        }
        let wanted = |id: &str| prefix.map_or_else(|| id.to_owned(), |prefix| format!("{prefix}.{id}"));

        let others = list("adoptionSlices").iter().chain(list("sharedResources")).map(|other| Key::of(id_of(other)));
        let mut taken: HashSet<Key> = by_key.keys().cloned().chain(others).collect();
        // A task that was removed from the graph may have left a claim or a record, which a new one would inherit.
        let mut take = |id: &str| is_usable(id) && !(known.has_record)(&Key::of(id)) && taken.insert(Key::of(id));
        // Those that can keep their ID do so before any other is renamed into it.
        let keeps = |(node, id): (&Option<usize>, &String)| node.is_none() && take(&wanted(id));
        let keeps: Vec<bool> = nodes.iter().zip(&identities).map(keeps).collect();
        let mut ids: Vec<String> = tasks.iter().map(|task| task.id.to_string()).collect();
        let mut suffixes: HashMap<String, usize> = HashMap::new();
        let place = |(at, item): (usize, &ImportedItem)| {
            if let Some(node) = nodes[at] {
                return node;
            }
            let mut id = wanted(&item.id);
            if !keeps[at] {
                let stem = valid_id(&id);
                let suffix = suffixes.entry(stem.clone()).or_insert(1);
                id.clone_from(&stem);
                while !take(&id) {
                    *suffix += 1;
                    id = format!("{stem}-{suffix}");
                }
                let why = if is_usable(&item.id) { "a duplicate ID" } else { "not a valid ID" };
                notes.extend((!item.has_made_id).then(|| item.note(format_args!("{why}; renamed to {id}"))));
            }
            ids.push(id);
            ids.len() - 1
        };
        let nodes = source.items.iter().enumerate().map(place).collect();
        let loose = source.items.iter().enumerate().rev().map(|(at, item)| (Key::of(&item.id), at)).collect();
        Self { ids, nodes, identities, rivals, edits, missing, exact, loose, earlier, by_key }
    }

    /// The node that the source means by `name`, and whether several items bear that name.
    pub fn find(&self, name: &str) -> Option<(usize, bool)> {
        if let Some(&(item, bearers)) = self.exact.get(name) {
            return Some((self.nodes[item], bearers > 1));
        }
        let key = Key::of(name);
        let item = self.loose.get(&key).map(|&item| &self.nodes[item]);
        item.or_else(|| self.earlier.get(name)).or_else(|| self.by_key.get(&key)).map(|&node| (node, false))
    }

    /// Whether the source is an export of this very plan.
    pub fn is_edited_export(&self) -> bool {
        self.edits.iter().any(Option::is_some)
    }

    /// Whether the item `at` says anything of `field`. A cell of the plan's own export does so only if it was edited.
    pub fn speaks_of(&self, at: usize, field: &str) -> bool {
        self.edits[at].is_none_or(|edits| edits.has(field))
    }

    /// By node: the item that stands for it.
    pub fn items_by_node(&self) -> Vec<Option<usize>> {
        let mut items = vec![None; self.ids.len()];
        self.nodes.iter().enumerate().for_each(|(at, &node)| items[node] = Some(at));
        items
    }

    /// The node of a task that the graph already has.
    pub fn existing(&self, id: &str) -> Option<usize> {
        self.by_key.get(&Key::of(id)).copied()
    }
}

fn is_usable(id: &str) -> bool {
    id.parse::<Id>().is_ok_and(|id| !id.key().is_device_name())
}

/// `text` as an ID, short enough to take a suffix.
pub fn valid_id(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("-");
    match joined.trim_start_matches(['.', '_', '-']) {
        "" => format!("id-{}", &fingerprint(text)[..6]),
        id => id[..id.len().min(90)].to_owned(),
    }
}
