//! Folds a source into a graph, so that the result is valid and a repeat changes only what the source changed.

mod cycles;
mod edits;
mod existing;
mod kin;
mod links;
mod mark;
mod matching;
mod names;
mod placement;
mod rewrite;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::existing::{ExistingEdge, ExistingTask};
use self::kin::Kin;
use self::links::Links;
use self::mark::{Applied, LedgerSay};
use self::names::IdPool;
use self::placement::Placement;
use self::rewrite::{GraphRewrite, Rewritten};
use super::{ImportSource, ImportedItem, State};
use crate::base::json::Sink;
use crate::base::{Problem, Result, Timestamp, text};
use crate::model::plan::Key;
use crate::model::plan::edit::Document;
use crate::model::plan::ledger::{self, Status};

/// What the plan knows beside its graph.
pub struct Known<'a> {
    pub ledger: &'a dyn Fn(&Key) -> Option<Status>,
    /// Whether any commit of the plan's history has had a ledger file for the task.
    pub had_ledger_file: &'a dyn Fn(&Key) -> bool,
    /// Whether a worker holds the task or a run has merged it, which nobody else may then close.
    pub is_held: &'a dyn Fn(&Key) -> bool,
    /// Whether the task is held or finished, or that cannot be ruled out.
    pub is_started: &'a dyn Fn(&Key) -> bool,
    /// Whether a claim, a ledger record or an entry of the journal bears the key.
    pub has_record: &'a dyn Fn(&Key) -> bool,
    /// Whether the project has a file at this path.
    pub has_file: &'a dyn Fn(&str) -> bool,
    pub now: Timestamp,
}

#[derive(Debug, Default)]
pub struct Imported {
    /// Ledger files to write, by path.
    pub ledger: Vec<(String, String)>,
    pub outcome: ItemOutcome,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemOutcome {
    pub added: Vec<String>,
    pub updated: Vec<String>,
    pub unchanged: usize,
    /// Ledger records written.
    pub inherited: usize,
    pub superseded: usize,
    /// Tasks whose ledger record is to be removed, since the source has opened them again.
    pub reopened: Vec<String>,
    /// How many of the source's items are groups, and how many are not to be handed out.
    pub groups: usize,
    pub backlog: usize,
    /// How many prerequisites the source's tasks have between them.
    pub edges: usize,
    /// All that was dropped, renamed or held back.
    pub notes: Vec<Problem>,
}

/// `graph` gets the graph's new file.
pub fn merge(
    mut document: Document<'_>,
    source: &ImportSource,
    known: &Known<'_>,
    graph: Sink<'_>,
) -> Result<Imported> {
    let mut notes = source.notes.clone();
    let existing = ExistingTask::all(&document);
    let kin = Kin::find(&existing, source, known);
    let names = IdPool::assign(document.root(), &existing, source, &kin, known, &mut notes);
    let links = Links::resolve(&existing, source, &names, known, &mut notes)?;
    if let Some(context) = &source.context {
        document.set_context(&kin.origin, context);
    }
    let placements = source.items.iter().map(|item| Placement::choose(document.root_mut(), item, &mut notes));
    let placements = placements.collect::<Result<Vec<_>>>()?;
    let origin = kin.origin.as_str();
    let rewrite = GraphRewrite {
        source,
        origin,
        known,
        existing: &existing,
        names: &names,
        links: &links,
        placements: &placements,
    };
    let Rewritten { applied, shelved } = rewrite.run(&document, graph);

    let mut merged = Imported { ledger: Vec::new(), outcome: ItemOutcome { notes, ..ItemOutcome::default() } };
    let needed = needed_by_complete_tasks(&existing, &names, known);
    for (at, applied) in applied.iter().enumerate() {
        let node = names.nodes[at];
        if names.speaks_of(at, "stage") {
            merged.record(
                &source.items[at],
                &names.ids[node],
                origin,
                known,
                applied.ledger_say,
                needed.contains(&node),
            );
        }
        merged.outcome.count(&rewrite, at, applied);
    }
    for id in shelved.into_iter().map(|node| &names.ids[node]) {
        merged.outcome.updated.push(id.clone());
        let message = format!("{id}: no longer in the source; it stays in the graph, in the backlog");
        merged.outcome.notes.push(Problem::new(&source.origin, None, message));
    }
    merged.outcome.notes.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Problem::keep_first(&mut merged.outcome.notes);
    Ok(merged)
}

impl ItemOutcome {
    /// Takes in what became of the item `at`.
    fn count(&mut self, rewrite: &GraphRewrite<'_>, at: usize, applied: &Applied) {
        let (item, links, names) = (&rewrite.source.items[at], &rewrite.links[at], rewrite.names);
        let id = &names.ids[names.nodes[at]];
        match applied.has_changed {
            _ if rewrite.is_new(at) => self.added.push(id.clone()),
            true => self.updated.push(id.clone()),
            false => self.unchanged += 1,
        }
        if !applied.withheld.is_empty() {
            let kept = applied.withheld.join(" and ");
            self.notes.push(item.note(format_args!("{id} is held or finished here, so it keeps its {kept}")));
        }
        let rival = rewrite.rival(at);
        if let Some(rival) = rival {
            self.notes.push(item.note(format_args!(
                "it may repeat {}, which is held or finished here, so it goes to the backlog; \
                 if it is other work, run `git delivery edit {id} --no-backlog`",
                names.ids[rival]
            )));
        }
        self.edges += if names.speaks_of(at, "start") { links.start.len() } else { item.start.len() };
        self.groups += usize::from(links.is_group);
        self.backlog += usize::from(links.is_backlog || rival.is_some());
    }
}

/// The tasks that must stay finished for a `complete` record to be true.
fn needed_by_complete_tasks(tasks: &[ExistingTask], names: &IdPool<'_>, known: &Known<'_>) -> HashSet<usize> {
    let recorded = |node: usize| (known.ledger)(&Key::of(&names.ids[node]));
    let nodes = |edges: &[ExistingEdge]| edges.iter().filter_map(|edge| names.existing(&edge.task)).collect::<Vec<_>>();
    let complete = (0..tasks.len()).filter(|&node| recorded(node) == Some(Status::Complete));
    let (mut open, mut needed): (Vec<usize>, _) =
        (complete.flat_map(|node| nodes(&tasks[node].complete)).collect(), HashSet::new());
    while let Some(node) = open.pop() {
        // With no record of its own it is a group, complete by way of its edges.
        if needed.insert(node) && recorded(node).is_none() {
            open.extend([nodes(&tasks[node].start), nodes(&tasks[node].complete)].concat());
        }
    }
    needed
}

/// A label, or the task that an edge names.
fn entry_text(entry: &Value) -> &str {
    entry.as_str().or_else(|| entry["task"].as_str()).unwrap_or_default().trim()
}

impl Imported {
    /// Brings the ledger in line with the item. A record of work done here is never touched.
    fn record(
        &mut self,
        item: &ImportedItem,
        id: &str,
        origin: &str,
        known: &Known<'_>,
        say: LedgerSay,
        is_needed: bool,
    ) {
        let key = Key::of(id);
        let may_revise = say != LedgerSay::FirstTime && !is_needed;
        let wanted = match item.state {
            State::Done => Some(Status::Inherited),
            State::Cancelled => Some(Status::Superseded),
            State::Open | State::Backlog => None,
        };
        let mut note = |message: &str| self.outcome.notes.push(item.note(message));
        let status = match ((known.ledger)(&key), wanted) {
            (None, None) | (Some(Status::Delivered | Status::Complete), Some(Status::Inherited)) => return,
            (Some(Status::Delivered), None) if !item.claim_fields.is_empty() => return,
            (recorded, wanted) if recorded == wanted => return,
            (Some(Status::Inherited | Status::Superseded), None) if may_revise => {
                return self.outcome.reopened.push(id.to_owned());
            }
            (Some(Status::Inherited | Status::Superseded), Some(status)) if may_revise => status,
            (Some(recorded), _) => {
                return note(&format!("the source differs from the ledger, where it stays {recorded}"));
            }
            (None, _) if (known.is_held)(&key) => {
                return note(
                    "closed in the source, but a worker holds it here or a run has merged it, so it stays open",
                );
            }
            (None, _) if say == LedgerSay::ClosedBefore && (known.had_ledger_file)(&key) => {
                return note("still closed in the source, but it has been reopened here, so it stays open");
            }
            (None, Some(status)) => status,
        };
        let (count, verb) = match status {
            Status::Inherited => (&mut self.outcome.inherited, "Finished"),
            _ => (&mut self.outcome.superseded, "Cancelled"),
        };
        *count += 1;
        let header = [("task", id.to_owned()), ("status", status.to_string()), ("recorded", known.now.date())];
        let evidence = format!("{verb} in {}.\n\n{}", text::printable(origin), text::truncate(&item.evidence, 20_000));
        let file = ledger::write(None, &header, &evidence).expect("a new file has a header");
        self.ledger.push((ledger::path(&key), file));
    }
}
