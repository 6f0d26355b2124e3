//! What every source is reduced to.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::base::Problem;

/// Everything read from one tool, file or forge.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Stored with each task, so that a repeat finds it again: `.beads/issues.jsonl`, `plan.csv`.
    pub origin: String,
    pub items: Vec<Item>,
    /// What the reader had to skip or could not understand.
    pub notes: Vec<Problem>,
    /// IDs that the source has deleted. Nothing waits for them.
    pub deleted: HashSet<String>,
    /// A child cannot start before its parent could.
    pub parents_gate_children: bool,
    /// The items are a selection, so one that is missing has not been removed.
    pub is_partial: bool,
}

/// One task as its source has it. Other items are named by their `id`.
#[derive(Clone, Debug, Default)]
pub struct Item {
    /// Any text. [`merge`](super::merge) makes a valid, free ID of it.
    pub id: String,
    /// Where it was read, for notes.
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub state: State,
    pub shape: Shape,
    pub priority: Option<u8>,
    pub labels: Vec<String>,
    pub author: Option<String>,
    /// What must be finished before it starts.
    pub start: Vec<String>,
    /// What must be finished before it completes, beside its children.
    pub complete: Vec<String>,
    /// The items that complete after it. The first is its `parent` in the graph.
    pub parents: Vec<String>,
    /// The source lets nothing start after it, even though it is closed.
    pub is_dead_end: bool,
    /// The fields that our own export took from a claim, and not from the graph.
    pub claim_fields: Vec<&'static str>,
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
}

impl Item {
    /// Sets a text field, unless `text` is blank.
    pub fn set(&mut self, field: &str, text: &str) {
        let text = text.trim();
        if !text.is_empty() {
            let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text.to_owned() };
            self.fields.insert(field.to_owned(), text.into());
        }
    }

    pub fn note(&self, message: impl std::fmt::Display) -> Problem {
        Problem::new(&self.file, self.line, format!("{}: {message}", self.id))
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
        if self.priority.is_none() && !word.trim().is_empty() {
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
            | "abandoned" | "superseded" | "notplanned" => Self::Cancelled,
            _ => return None,
        })
    }
}

/// 0 (most urgent) to 4 from `1`, `P1` or `high`.
pub fn priority(word: &str) -> Option<u8> {
    let word = word.trim().to_lowercase();
    match word.as_str() {
        "critical" | "urgent" | "highest" | "blocker" => Some(0),
        "high" => Some(1),
        "medium" | "normal" => Some(2),
        "low" => Some(3),
        "lowest" | "trivial" => Some(4),
        _ => {
            let number: f64 = word.trim_start_matches('p').replace(',', ".").parse().ok()?;
            (0..=4).find(|level| f64::from(*level) == number)
        }
    }
}

/// The letters and digits of `word` in lower case, so that `In progress` and `in_progress` are one word.
pub(super) fn plain(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
