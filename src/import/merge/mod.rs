//! Folds a source into a graph, so that the result is valid and a repeat changes only what the source changed.

mod cycles;
mod kin;
mod links;
mod mark;
mod matching;
mod names;

use std::collections::HashSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::kin::Kin;
use self::links::Links;
use self::mark::{Applied, ImportMark, MarkUpdate};
use self::names::IdPool;
use super::{ImportSource, ImportedItem, State};
use crate::base::{Error, Problem, Result, Timestamp, text};
use crate::model::plan::Key;
use crate::model::plan::edit::Document;
use crate::model::plan::ledger::{self, Status};

/// An import adds no lane to a graph that has this many, since each task's lane is looked for among them all.
const MAX_LANES: usize = 200;

type Fields = Map<String, Value>;

/// What the plan knows beside its graph.
pub struct Known<'a> {
    pub ledger: &'a dyn Fn(&Key) -> Option<Status>,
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

pub fn merge(document: &mut Document<'_>, source: &ImportSource, known: &Known<'_>) -> Result<Imported> {
    let mut merged = Imported::default();
    let notes = &mut merged.outcome.notes;
    notes.clone_from(&source.notes);
    let kin = Kin::find(document.tasks(), source, known);
    let names = IdPool::assign(document.root(), source, &kin, known, notes);
    let links = Links::resolve(document.tasks(), source, &names, known, notes)?;
    if let Some(context) = &source.context {
        document.set_context(&kin.origin, context);
    }
    let needed = needed_by_complete_tasks(document.tasks(), &names, known);
    let mut first = |list: &str| declared(document.root(), list)[0].into();
    let defaults: [(&str, Value); 4] =
        [("priority", 2.into()), ("size", "M".into()), ("lane", first("lanes")), ("repo", first("repositories"))];
    let mut wanted: Vec<_> =
        source.items.par_iter().zip(&links).map(|(item, links)| fields(item, links, &names)).collect();
    for (item, wanted) in source.items.iter().zip(&mut wanted) {
        place(document.root(), wanted, item, notes)?;
    }
    let (tasks, origin) = (document.tasks(), kin.origin.as_str());
    let first_new = tasks.len();
    tasks.extend(names.ids[first_new..].iter().map(|id| json!({ "id": id })));
    let mut tasks: Vec<_> = tasks.iter_mut().map(Value::as_object_mut).collect();
    let tasks: Vec<_> =
        names.nodes.iter().map(|&node| tasks[node].take().expect("each item has an object of its own")).collect();
    let is_frozen = |(&node, item): (&usize, &ImportedItem)| {
        let key = Key::of(&names.ids[node]);
        let is_reopened =
            !item.state.is_closed() && matches!((known.ledger)(&key), Some(Status::Inherited | Status::Superseded));
        node < first_new && (known.is_started)(&key) && !is_reopened
    };
    let frozen: Vec<bool> = names.nodes.iter().zip(&source.items).map(is_frozen).collect();
    let apply = |(at, (task, mut wanted)): (usize, (&mut Fields, Fields))| {
        let mark = ImportMark::of(task);
        // Its claim already keeps a task written here from being handed out.
        if names.nodes[at] < first_new && !mark.gave_field("title") {
            wanted.retain(|name, _| !source.items[at].claim_fields.contains(&name.as_str()));
        }
        // An export spells out the defaults that a task written here leaves unsaid.
        wanted.retain(|name, value| {
            let is_default = || defaults.iter().any(|(field, default)| field == name && default == value);
            names.nodes[at] >= first_new || !is_default() || task.contains_key(name) || mark.gave_field(name)
        });
        let is_closed = source.items[at].state.is_closed();
        mark.apply(task, wanted, &MarkUpdate { origin, id: &names.identities[at], is_closed, is_frozen: frozen[at] })
    };
    let applied: Vec<Applied> = tasks.into_par_iter().zip(wanted).enumerate().map(apply).collect();
    for (at, Applied { has_changed, was_closed, withheld }) in applied.into_iter().enumerate() {
        let (node, links) = (names.nodes[at], &links[at]);
        let id = &names.ids[node];
        merged.record(&source.items[at], id, origin, known, was_closed && !needed.contains(&node));
        match has_changed {
            _ if node >= first_new => merged.outcome.added.push(id.clone()),
            true => merged.outcome.updated.push(id.clone()),
            false => merged.outcome.unchanged += 1,
        }
        let item = &source.items[at];
        if !withheld.is_empty() {
            let message = format!("{id} is held or finished here, so it keeps its {}", withheld.join(" and "));
            merged.outcome.notes.push(item.note(message));
        }
        // The stage is left out of the mark, so that it stays until somebody changes it here.
        let rival = names.rivals[at].filter(|_| node >= first_new && !item.state.is_closed() && !links.is_group);
        if let Some(rival) = rival {
            document.tasks()[node]["stage"] = "backlog".into();
            merged.outcome.notes.push(item.note(format_args!(
                "it may repeat {}, which is held or finished here, so it goes to the backlog; \
                 if it is other work, run `git delivery edit {id} --no-backlog`",
                names.ids[rival]
            )));
        }
        merged.outcome.edges += links.start.len();
        merged.outcome.groups += usize::from(links.is_group);
        merged.outcome.backlog += usize::from(links.is_backlog || rival.is_some());
    }
    for &node in &names.missing {
        let id = &names.ids[node];
        if (known.ledger)(&Key::of(id)).is_none() {
            let task = document.tasks()[node].as_object_mut().expect("a document's tasks are objects");
            if ImportMark::of(task).shelve(task) {
                merged.outcome.updated.push(id.clone());
                let message = format!("{id}: no longer in the source; it stays in the graph, in the backlog");
                merged.outcome.notes.push(Problem::new(&source.origin, None, message));
            }
        }
    }
    merged.outcome.notes.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Problem::keep_first(&mut merged.outcome.notes);
    Ok(merged)
}

/// The task that the source asks for.
fn fields(item: &ImportedItem, links: &Links, names: &IdPool<'_>) -> Fields {
    let ids = |nodes: &[usize]| nodes.iter().map(|&node| names.ids[node].as_str()).collect();
    let title = Some(text::fold(&item.title)).filter(|title| !title.is_empty());
    let own: [(&str, Value); 9] = [
        ("title", title.unwrap_or_else(|| format!("Untitled {}", item.id)).into()),
        ("kind", links.is_group.then_some("group").into()),
        ("stage", links.is_backlog.then_some("backlog").into()),
        ("priority", item.priority.into()),
        ("labels", item.distinct_labels().collect()),
        ("author", item.author.as_deref().into()),
        ("parent", links.parents.first().map(|&node| names.ids[node].as_str()).into()),
        ("start", ids(&links.start)),
        ("complete", ids(&links.complete)),
    ];
    let own = own.into_iter().filter(|(_, value)| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    own.map(|(name, value)| (name.to_owned(), value)).chain(item.fields.clone()).collect()
}

/// The IDs in the graph's `lanes` or `repositories`, or those that it has by default.
fn declared<'a>(root: &'a Value, list: &str) -> Vec<&'a str> {
    match root[list].as_array().filter(|entries| !entries.is_empty()) {
        Some(entries) => entries.iter().map(id_of).collect(),
        None if list == "lanes" => vec!["normal", "escalated"],
        None => vec!["default"],
    }
}

/// Declares the task's lane if it is new. A new repository would move where work is done, so that is left to people.
fn place(root: &mut Value, wanted: &mut Fields, item: &ImportedItem, notes: &mut Vec<Problem>) -> Result<()> {
    for (field, list) in [("lane", "lanes"), ("repo", "repositories")] {
        let Some(id) = wanted.get(field).and_then(Value::as_str).map(names::valid_id) else { continue };
        let known = declared(root, list);
        if let Some(spelling) = known.iter().find(|known| Key::of(known) == Key::of(&id)) {
            wanted[field] = (*spelling).into();
        } else if field == "lane" && known.len() >= MAX_LANES {
            return Err(Error::usage(
                item.note(format_args!("its lane is one more than the limit of {MAX_LANES}")).to_string(),
            ));
        } else if field == "lane" {
            let mut lanes = root[list].as_array().cloned().unwrap_or_default();
            lanes.extend(known[lanes.len()..].iter().chain([&id.as_str()]).map(|id| json!({ "id": id })));
            root[list] = lanes.into();
            notes.push(item.note(format_args!("added its lane `{id}` to the graph")));
            wanted[field] = id.into();
        } else {
            wanted.shift_remove(field);
            notes.push(item.note(format_args!("dropped its repository `{id}`, which the graph does not have")));
        }
    }
    Ok(())
}

/// The tasks that must stay finished for a `complete` record to be true.
fn needed_by_complete_tasks(tasks: &[Value], names: &IdPool<'_>, known: &Known<'_>) -> HashSet<usize> {
    let recorded = |node: usize| (known.ledger)(&Key::of(&names.ids[node]));
    let edges = |node: usize, list: &str| {
        tasks[node][list].as_array().into_iter().flatten().filter_map(|edge| names.existing(entry_text(edge)))
    };
    let complete = (0..tasks.len()).filter(|&node| recorded(node) == Some(Status::Complete));
    let (mut open, mut needed): (Vec<usize>, _) =
        (complete.flat_map(|node| edges(node, "complete")).collect(), HashSet::new());
    while let Some(node) = open.pop() {
        // With no record of its own it is a group, complete by way of its edges.
        if needed.insert(node) && recorded(node).is_none() {
            open.extend(edges(node, "start").chain(edges(node, "complete")));
        }
    }
    needed
}

fn id_of(task: &Value) -> &str {
    task["id"].as_str().unwrap_or_default()
}

/// A label, or the task that an edge names.
fn entry_text(entry: &Value) -> &str {
    entry.as_str().or_else(|| entry["task"].as_str()).unwrap_or_default().trim()
}

impl Imported {
    /// Brings the ledger in line with the item. A record of work done here is never touched.
    fn record(&mut self, item: &ImportedItem, id: &str, origin: &str, known: &Known<'_>, may_revise: bool) {
        let key = Key::of(id);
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
