//! What every source is reduced to.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::checksums::RowEdits;
use super::words::plain;
use crate::base::{Error, Problem, Result, text};
use crate::model::plan::graph::MAX_TASKS;

/// The edges that order, ranges and parents imply can grow by the square of a file's size, so their number is limited.
const MAX_IMPLIED_EDGES: usize = 500_000;
/// An ID is repeated in each edge, and in each child's ID.
const MAX_ID: usize = 200;

/// Everything read from one tool, file or forge.
#[derive(Clone, Debug, Default)]
pub struct ImportSource {
    /// Stored with each task, so that a repeat finds it again: `.beads/issues.jsonl`, `plan.csv`.
    pub origin: String,
    pub items: Vec<ImportedItem>,
    /// What the reader had to skip or could not understand.
    pub notes: Vec<Problem>,
    /// IDs that the source has deleted. Nothing waits for them.
    pub deleted: HashSet<String>,
    /// A child cannot start before its parent could.
    pub parents_gate_children: bool,
    /// The items are a selection, so one that is missing has not been removed.
    pub is_partial: bool,
    /// A tracker gave the IDs, so that each names one task for ever. Others may be renumbered or used again.
    pub has_stable_ids: bool,
    /// `export` wrote it.
    pub is_export: bool,
    /// `origin` is a path in the project, and not just the name of a file elsewhere.
    pub is_in_project: bool,
    /// Goes before each of its IDs if another plan has some of them, as two specs that count from `T001` do.
    pub id_prefix: Option<String>,
    /// What holds for all of its tasks, in a format that has a place for that.
    pub context: Option<String>,
    /// How many edges the reader has made that the file does not spell out one by one.
    pub implied_edges: usize,
}

/// One task as its source has it. Other items are named by their `id`.
#[derive(Clone, Debug, Default)]
pub struct ImportedItem {
    /// Any text. [`merge`](super::merge) makes a valid, free ID of it.
    pub id: String,
    /// The source has no ID for it, so the reader made one.
    pub has_made_id: bool,
    /// Where it was read, for notes.
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    /// The title as it stands in a spec, with its ID and its marks.
    pub written_title: Option<String>,
    pub state: State,
    /// Its parent completes without it, and a list's order makes nothing wait for it.
    pub is_optional: bool,
    pub shape: Shape,
    pub priority: Option<u8>,
    pub labels: Vec<String>,
    pub author: Option<String>,
    /// What must be finished before it starts.
    pub start: Vec<String>,
    /// Prerequisites that the reader could not find. They hold it back.
    pub unresolved: Vec<String>,
    /// What must be finished before it completes, beside its children.
    pub complete: Vec<String>,
    /// The items that complete after it. The first is its `parent` in the graph.
    pub parents: Vec<String>,
    /// The source lets nothing start after it, even though it is closed.
    pub is_dead_end: bool,
    /// The fields that our own export took from a claim, and not from the graph.
    pub claim_fields: Vec<&'static str>,
    /// For a row of our own export.
    pub edits: Option<RowEdits>,
    /// How it ended, for its ledger record.
    pub evidence: String,
    /// Further fields of the task, under the graph's names: `outcome`, `validation`, `assignee`, `size`, `lane`, ….
    pub fields: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Open,
    /// Deferred, blocked, a draft or under way: not to be handed out.
    Backlog,
    Done,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// It has work of its own, with or without children.
    #[default]
    Work,
    Epic,
    /// Its children, if it has any, spell out its work.
    Outline,
    /// It stands for its children and nothing else, like a phase.
    Group,
}

impl ImportSource {
    pub fn push(&mut self, item: ImportedItem) -> Result<()> {
        check_count(self.items.len() + 1)?;
        if item.id.len() > MAX_ID {
            return Err(Error::usage(
                item.note(format_args!("an ID is longer than the limit of {MAX_ID} bytes")).to_string(),
            ));
        }
        self.items.push(item);
        Ok(())
    }

    /// Makes the item at `at` wait for the items at `others`.
    pub fn add_prerequisites(&mut self, at: usize, others: impl IntoIterator<Item = usize>) -> Result<()> {
        let ids: Vec<String> = others.into_iter().map(|other| self.items[other].id.clone()).collect();
        self.count_edges(ids.len())?;
        self.items[at].start.extend(ids);
        Ok(())
    }

    pub fn count_edges(&mut self, more: usize) -> Result<()> {
        self.implied_edges += more;
        check_implied_edges(self.implied_edges)
    }

    /// Makes the items of each wave wait for those of the wave before it.
    ///
    /// Closed items are passed over, or a task ticked out of turn would let the rest start early.
    pub fn put_in_order(&mut self, waves: impl IntoIterator<Item = Vec<usize>>) -> Result<()> {
        let mut before = Vec::new();
        for mut wave in waves {
            wave.retain(|&at| !self.items[at].state.is_closed());
            for &at in &wave {
                self.add_prerequisites(at, before.iter().copied())?;
            }
            wave.retain(|&at| !self.items[at].is_optional);
            if !wave.is_empty() {
                before = wave;
            }
        }
        Ok(())
    }
}

pub(super) fn check_count(items: usize) -> Result<()> {
    if items > MAX_TASKS { Err(Error::usage("the source has more tasks than the limit of 200,000")) } else { Ok(()) }
}

pub(super) fn check_implied_edges(edges: usize) -> Result<()> {
    if edges <= MAX_IMPLIED_EDGES {
        return Ok(());
    }
    Err(Error::usage("the source's order and parents imply more edges than the limit of 500,000")
        .hint("where many tasks wait for many others, put one task between them; nothing was imported"))
}

impl ImportedItem {
    pub fn distinct_labels(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        self.labels.iter().map(|label| label.trim()).filter(move |label| !label.is_empty() && seen.insert(*label))
    }

    /// Sets a text field, unless `text` is blank.
    pub fn set(&mut self, field: &str, text: &str) {
        let text = text.trim();
        if !text.is_empty() {
            let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text.to_owned() };
            self.fields.insert(field.to_owned(), text.into());
        }
    }

    pub fn note(&self, message: impl std::fmt::Display) -> Problem {
        Problem::new(
            &self.file,
            self.line,
            format!("{}: {}", text::truncate(&self.id, 100), text::truncate(&message.to_string(), 500)),
        )
    }

    /// Takes the state that `word` names. An unknown word may mean anything, so the item is not handed out.
    pub fn set_state(&mut self, word: &str, notes: &mut Vec<Problem>) {
        self.state = State::from_word(word).unwrap_or_else(|| {
            notes.push(self.note(format_args!("unknown status `{word}`; it goes to the backlog")));
            State::Backlog
        });
        if self.state == State::Backlog && plain(word) != "backlog" {
            self.set("sourceStatus", word);
        }
    }

    pub fn set_priority(&mut self, word: &str, notes: &mut Vec<Problem>) {
        self.priority = priority(word);
        if self.priority.is_none() && !matches!(plain(word).as_str(), "" | "none" | "nopriority") {
            notes.push(self.note(format_args!("dropped the unknown priority `{word}`")));
        }
    }
}

impl State {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }

    /// The state behind one of the words that trackers and spreadsheets commonly use.
    pub fn from_word(word: &str) -> Option<Self> {
        Some(match plain(word).as_str() {
            "" if word.trim().is_empty() => Self::Open,
            "open" | "todo" | "pending" | "ready" | "waiting" | "new" | "notstarted" | "reopened" | "planned" => {
                Self::Open
            }
            "backlog" | "deferred" | "blocked" | "draft" | "onhold" | "paused" | "later" | "icebox" | "triage"
            | "pinned" | "inprogress" | "doing" | "started" | "wip" | "active" | "hooked" | "review" | "inreview" => {
                Self::Backlog
            }
            "done" | "closed" | "complete" | "completed" | "finished" | "resolved" | "fixed" | "merged" => Self::Done,
            "cancelled" | "canceled" | "wontdo" | "wontfix" | "rejected" | "dropped" | "duplicate" | "obsolete"
            | "abandoned" | "declined" | "cannotreproduce" | "superseded" | "notplanned" => Self::Cancelled,
            _ => return None,
        })
    }
}

/// 0 (most urgent) to 4 from `1`, `P1` or `high`.
pub fn priority(word: &str) -> Option<u8> {
    let word = word.trim().to_lowercase();
    match word.as_str() {
        "critical" | "urgent" | "highest" | "blocker" => Some(0),
        "high" | "major" => Some(1),
        "medium" | "normal" => Some(2),
        "low" | "minor" => Some(3),
        "lowest" | "trivial" => Some(4),
        _ => {
            let number: f64 = word.trim_start_matches('p').replace(',', ".").parse().ok()?;
            (0..=4).find(|level| f64::from(*level) == number)
        }
    }
}
