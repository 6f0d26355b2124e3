//! Which of the graph's tasks each item is.
//!
//! An ID alone does not say: rows are renumbered, titles are repeated, and unrelated files count from 1. So an item is
//! found by what it says first, and by its ID last. A task that somebody holds or has finished is never taken for an
//! item that says something else.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Known;
use super::existing::ExistingTask;
use super::kin::{Kin, are_similar};
use super::mark::{self, title_checksum};
use crate::import::{ImportSource, ImportedItem};
use crate::model::plan::Key;

/// By item.
pub struct Matches {
    /// Its position among the graph's tasks, if it has one.
    pub nodes: Vec<Option<usize>>,
    /// For a new item: a held or finished task whose work it may repeat.
    pub rivals: Vec<Option<usize>>,
}

/// Checksums of what an item says, or of what the source last said of a task.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Meaning {
    title: u32,
    parent_title: u32,
    /// Its labels, which hold a checklist's heading, and its outcome.
    details: u32,
}

/// A task that an item may be.
struct Candidate<'a> {
    node: usize,
    /// Its ID in the source.
    id: &'a str,
    key: Key,
    title: &'a str,
    meaning: Meaning,
    is_started: bool,
    is_finished: bool,
    is_taken: bool,
}

struct Matcher<'a> {
    source: &'a ImportSource,
    identities: &'a [String],
    meanings: Vec<Meaning>,
    candidates: Vec<Candidate<'a>>,
    item_ids: HashSet<&'a str>,
    candidate_ids: HashSet<&'a str>,
    /// The file has little in common with what it was.
    is_rewritten: bool,
    nodes: Vec<Option<usize>>,
}

/// `identities` are the items' IDs, made distinct.
pub fn match_items(
    tasks: &[ExistingTask],
    source: &ImportSource,
    identities: &[String],
    kin: &Kin,
    known: &Known<'_>,
) -> Matches {
    let candidates = candidates(tasks, identities, kin, known);
    let mut matcher = Matcher {
        source,
        identities,
        meanings: item_meanings(source),
        item_ids: identities.iter().map(String::as_str).collect(),
        candidate_ids: candidates.iter().map(|candidate| candidate.id).collect(),
        candidates,
        is_rewritten: kin.is_rewritten,
        nodes: vec![None; identities.len()],
    };
    if !source.has_stable_ids && !matcher.candidates.is_empty() {
        matcher.match_by(|meaning| meaning, true);
        matcher.match_by(|meaning| Meaning { details: 0, ..meaning }, true);
        matcher.match_by(|meaning| Meaning { title: meaning.title, ..Meaning::default() }, false);
        matcher.match_written_titles();
    }
    let mut rivals = matcher.match_ids();
    if !source.has_stable_ids {
        matcher.find_rivals(&mut rivals, known);
    }
    Matches { nodes: matcher.nodes, rivals }
}

impl Matcher<'_> {
    fn pair(&mut self, item: usize, candidate: usize) {
        self.nodes[item] = Some(self.candidates[candidate].node);
        self.candidates[candidate].is_taken = true;
    }

    fn unmatched(&self) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&item| self.nodes[item].is_none()).collect()
    }

    fn free(&self) -> impl Iterator<Item = (usize, &Candidate<'_>)> {
        self.candidates.iter().enumerate().filter(|(_, candidate)| !candidate.is_taken)
    }

    /// Pairs the items and tasks that agree in `part` of their meaning.
    fn match_by(&mut self, part: impl Fn(Meaning) -> Meaning, has_same_parent: bool) {
        #[derive(Default)]
        struct Alike {
            items: Vec<usize>,
            candidates: Vec<usize>,
        }
        let mut groups: BTreeMap<Meaning, Alike> = BTreeMap::new();
        for item in self.unmatched() {
            groups.entry(part(self.meanings[item])).or_default().items.push(item);
        }
        for (at, candidate) in self.free() {
            groups.entry(part(candidate.meaning)).and_modify(|alike| alike.candidates.push(at));
        }
        // Open work in a new place is not taken for finished work, or it would never be done.
        let may_be_finished = has_same_parent && !self.is_rewritten;
        for Alike { items, candidates } in groups.into_values().filter(|alike| !alike.candidates.is_empty()) {
            let by_id: HashMap<&str, usize> = candidates.iter().map(|&at| (self.candidates[at].id, at)).collect();
            let same_id: Vec<_> =
                items.iter().map(|&item| by_id.get(self.identities[item].as_str()).copied()).collect();
            let is_same_size = items.len() == candidates.len();
            let is_unmoved = is_same_size && same_id.iter().all(Option::is_some);
            for (&item, candidate) in items.iter().zip(same_id) {
                if let Some(candidate) = candidate.filter(|_| is_unmoved || !is_position(&self.source.items[item])) {
                    self.pair_if_fit(item, candidate, may_be_finished);
                }
            }
            // Where twins were added or removed, only their state still tells them apart.
            for is_closed in [true, false].into_iter().filter(|_| !is_same_size) {
                let items = items.iter().filter(|&&item| self.source.items[item].state.is_closed() == is_closed);
                let candidates = candidates.iter().filter(|&&at| self.candidates[at].is_finished == is_closed);
                self.pair_in_order(
                    &items.copied().collect::<Vec<_>>(),
                    &candidates.copied().collect::<Vec<_>>(),
                    may_be_finished,
                );
            }
            self.pair_in_order(&items, &candidates, may_be_finished);
        }
    }

    fn pair_in_order(&mut self, items: &[usize], candidates: &[usize], may_be_finished: bool) {
        let items: Vec<usize> = items.iter().copied().filter(|&item| self.nodes[item].is_none()).collect();
        let candidates: Vec<usize> = candidates.iter().copied().filter(|&at| !self.candidates[at].is_taken).collect();
        for (item, candidate) in items.into_iter().zip(candidates) {
            // A new key with an old title is a new task, unless the keys were handed round.
            let is_renumbered = is_position(&self.source.items[item])
                || self.candidate_ids.contains(self.identities[item].as_str())
                || self.item_ids.contains(self.candidates[candidate].id);
            if is_renumbered {
                self.pair_if_fit(item, candidate, may_be_finished);
            }
        }
    }

    fn pair_if_fit(&mut self, item: usize, candidate: usize, may_be_finished: bool) {
        if may_be_finished || !self.candidates[candidate].is_finished || self.source.items[item].state.is_closed() {
            self.pair(item, candidate);
        }
    }

    /// Finds the tasks that a spec gave when it was read as a plain checklist, with their IDs in their titles.
    fn match_written_titles(&mut self) {
        let mut by_title: HashMap<u32, usize> = self.free().map(|(at, task)| (task.meaning.title, at)).collect();
        for item in self.unmatched() {
            let written = self.source.items[item].written_title.as_deref();
            if let Some(candidate) = written.and_then(|title| by_title.remove(&title_checksum(title))) {
                self.pair(item, candidate);
            }
        }
    }

    /// Takes what is left for rewordings. Returns, by item, the started task that bears its ID and says something else.
    fn match_ids(&mut self) -> Vec<Option<usize>> {
        let mut rivals = vec![None; self.nodes.len()];
        let by_id: HashMap<String, usize> = self.free().map(|(at, task)| (task.id.to_owned(), at)).collect();
        let by_key: HashMap<Key, usize> = self.free().map(|(at, task)| (task.key.clone(), at)).collect();
        let by_source_id = |identity: &str| by_id.get(identity).copied();
        let by_graph_id = |identity: &str| by_key.get(&Key::of(identity)).copied();
        for find in [&by_source_id as &dyn Fn(&str) -> Option<usize>, &by_graph_id] {
            for item in self.unmatched() {
                let Some(at) = find(&self.identities[item]).filter(|&at| !self.candidates[at].is_taken) else {
                    continue;
                };
                let (candidate, own) = (&self.candidates[at], &self.source.items[item]);
                let is_old_work = candidate.is_finished && !own.state.is_closed() && self.is_rewritten;
                let is_same = are_similar(candidate.title, &own.title) && !is_old_work;
                if self.source.has_stable_ids || !candidate.is_started || is_same {
                    self.pair(item, at);
                } else if !self.is_rewritten || !candidate.is_finished && self.nodes.len() == 1 {
                    rivals[item] = Some(candidate.node);
                }
            }
        }
        rivals
    }

    /// A new item may be started work under another name if it has that work's title, or if held work has gone missing
    /// from a list whose IDs come from its titles.
    fn find_rivals(&self, rivals: &mut [Option<usize>], known: &Known<'_>) {
        let started = || self.candidates.iter().filter(|candidate| candidate.is_started);
        let twins: HashMap<Meaning, usize> = started().map(|task| (task.meaning, task.node)).collect();
        let missing = || started().filter(|candidate| !candidate.is_taken);
        let namesakes: HashMap<u32, usize> = missing().map(|task| (task.meaning.title, task.node)).collect();
        let held = missing().find(|candidate| (known.is_held)(&candidate.key)).map(|candidate| candidate.node);
        for item in self.unmatched().into_iter().filter(|&item| is_position(&self.source.items[item])) {
            let meaning = &self.meanings[item];
            let same = twins.get(meaning).or(namesakes.get(&meaning.title)).copied();
            rivals[item] = rivals[item].or(same).or(held.filter(|_| self.source.items[item].has_made_id));
        }
    }
}

/// Whether the item's ID only says where it stands or what it is called: `3`, `1.2`, `T014`, `write-tests`.
fn is_position(item: &ImportedItem) -> bool {
    let number = item.id.strip_prefix(['T', 't']).unwrap_or(&item.id);
    item.has_made_id || number.chars().all(|c| c.is_ascii_digit() || c == '.')
}

fn candidates<'a>(
    tasks: &'a [ExistingTask],
    identities: &[String],
    kin: &Kin,
    known: &Known<'_>,
) -> Vec<Candidate<'a>> {
    let keys: HashSet<Key> = identities.iter().map(|identity| Key::of(identity)).collect();
    let titles: HashMap<Key, u32> = tasks.iter().map(|task| (Key::of(&task.id), task.given_title())).collect();
    let candidate = |(node, task): (usize, &'a ExistingTask)| {
        let key = Key::of(&task.id);
        let id = match task.provenance() {
            _ if kin.is_own_export && keys.contains(&key) => task.id.as_str(),
            Some((from, id)) if kin.origins.contains(from) => id,
            None if kin.has_own_tasks && keys.contains(&key) => task.id.as_str(),
            _ => return None,
        };
        let mark = task.mark();
        let parent = task.parent.as_deref().and_then(|parent| titles.get(&Key::of(parent)));
        let details = mark.checksums("labels").iter().chain(mark.checksums("outcome")).copied();
        Some(Candidate {
            node,
            id,
            title: &task.title,
            meaning: Meaning { title: titles[&key], parent_title: parent.copied().unwrap_or(0), details: sum(details) },
            is_started: (known.is_started)(&key),
            is_finished: (known.ledger)(&key).is_some(),
            is_taken: false,
            key,
        })
    };
    tasks.iter().enumerate().filter_map(candidate).collect()
}

fn item_meanings(source: &ImportSource) -> Vec<Meaning> {
    let titles: HashMap<&str, u32> =
        source.items.iter().map(|item| (item.id.as_str(), title_checksum(&item.title))).collect();
    let meaning = |item: &ImportedItem| {
        let labels = item.distinct_labels().map(|label| mark::checksum(&label.into()));
        Meaning {
            title: title_checksum(&item.title),
            parent_title: item.parents.first().and_then(|parent| titles.get(parent.as_str())).copied().unwrap_or(0),
            details: sum(labels.chain(item.fields.get("outcome").map(mark::checksum))),
        }
    };
    source.items.iter().map(meaning).collect()
}

fn sum(checksums: impl Iterator<Item = u32>) -> u32 {
    checksums.fold(0, u32::wrapping_add)
}
