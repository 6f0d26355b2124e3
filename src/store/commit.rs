//! The one write path: decide, save, compare-and-swap, settle, and where that is right decide again.

use std::time::Instant;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::intent::{Intent, IntentState, Saved, Written};
use super::push::{Decided, Delivery, deliver, place, torn};
use super::record_cache::RecordCache;
use super::records::sighting;
use super::retries::Retries;
use super::writer::{PushResult, Writer, push_alone};
use super::{Origin, Store, View, screen};
use crate::base::{Cause, Error, Result, json};
use crate::git::{RefUpdate, Refusal};
use crate::local::Receipt;
use crate::model::plan::Key;
use crate::model::record::{Item, Stored};
use crate::model::{Snapshot, Transaction, archive, overtaken_merge};

/// What the rule is first asked on.
#[derive(Default)]
pub enum FirstLook {
    #[default]
    Read,
    /// These records as last seen, with no read. That can justify a push, but never a refusal.
    Recall(Vec<String>),
    /// A snapshot that the caller took a moment ago.
    From(Box<Snapshot>),
}

impl From<Snapshot> for FirstLook {
    fn from(snapshot: Snapshot) -> Self {
        Self::From(Box::new(snapshot))
    }
}

#[derive(Default)]
pub struct Write<'a> {
    /// The same for a repeat of the same command, which then adopts a push that ended with no answer.
    pub request: String,
    pub view: View,
    pub start: FirstLook,
    /// Another repository than the plan's, for a transaction of branches only.
    pub origin: Option<&'a Origin>,
}

impl Write<'_> {
    pub fn new(request: impl Serialize, view: View) -> Self {
        Self { request: json::value(request).to_string(), view, ..Self::default() }
    }

    #[must_use]
    pub fn starting(self, start: FirstLook) -> Self {
        Self { start, ..self }
    }
}

#[derive(Debug)]
pub struct Committed<T> {
    pub records: Vec<Written>,
    pub updates: Vec<RefUpdate>,
    pub value: T,
}

impl<T> Committed<T> {
    /// The record that a one-record rule wrote.
    pub fn into_record(mut self) -> Written {
        self.records.swap_remove(0)
    }
}

impl Committed<Value> {
    /// A rule's result is saved with its push as JSON, so that another process can adopt both. This reads it back.
    pub fn typed<T: DeserializeOwned>(self) -> Result<Committed<T>> {
        let value =
            serde_json::from_value(self.value).context("could not read the result of a push, which did land")?;
        Ok(Committed { records: self.records, updates: self.updates, value })
    }
}

/// A rule whose result is JSON.
type Rule<'a> = &'a mut dyn FnMut(&Snapshot) -> Result<(Transaction, Value)>;

impl Store {
    /// Commits what `rule` decides. It is asked again, on a fresh snapshot, after each lost race.
    pub fn commit<T: Serialize + DeserializeOwned>(
        &self,
        write: Write<'_>,
        mut rule: impl FnMut(&Snapshot) -> Result<(Transaction, T)>,
    ) -> Result<Committed<T>> {
        let mut rule =
            |snapshot: &Snapshot| rule(snapshot).map(|(transaction, value)| (transaction, json::value(value)));
        let mut landed = Vec::new();
        let result = self.attempt(write, &mut rule, &mut landed);
        result.map_err(|error| if landed.is_empty() { error } else { torn(landed, error.reason()) })?.typed()
    }

    /// `in_part` gets the branches that took a push which was reported as rejected.
    fn attempt(&self, write: Write<'_>, rule: Rule<'_>, in_part: &mut Vec<String>) -> Result<Committed<Value>> {
        let origin = write.origin.unwrap_or(&self.origin);
        let mut orphans = Saved::orphans(origin, &write.request)?;
        if let FirstLook::Recall(names) = &write.start {
            // A worker whose task has been finished meanwhile is told so, and not that it is free.
            self.follow(names.iter().map(|name| Key::of(name)));
        }
        let mut first = match write.start {
            // A push that others share is built on this snapshot, so it must be a whole one.
            FirstLook::Recall(names) if orphans.is_empty() && self.writer.is_none() => self.recall(&names),
            FirstLook::From(snapshot) if orphans.is_empty() => Some(*snapshot),
            _ => None,
        };
        let mut rejected: Option<(Saved, String)> = None;
        let mut turned_down: Vec<Intent> = Vec::new();
        let mut refusals = 0;
        let mut must_go_alone = false;
        let mut retries = None;
        loop {
            let began = Instant::now();
            let deciding = self.writer.as_deref().map(Writer::begin_deciding);
            let mut snapshot = first.take().map_or_else(|| self.read(&write.view), Ok)?;
            let is_recalled = snapshot.source.is_recalled;
            let has_sent = rejected.is_some() || !turned_down.is_empty() || !orphans.is_empty();
            let elsewhere = write.origin.filter(|_| has_sent).map(Origin::list).transpose()?;
            let heads = elsewhere.as_ref().map_or(&snapshot.heads, |listing| &listing.heads);

            // Over HTTP, git sends a push again when a connection dies, and reports only the answer to the second.
            // So the first can land after its rejection.
            for intent in turned_down.extract_if(.., |intent| !intent.fresh_on(origin.source(), heads).is_empty()) {
                *in_part = intent.fresh_on(origin.source(), heads);
                orphans.push(Saved::create(origin, &write.request, intent)?);
            }
            if let Some((saved, reason)) = rejected.take() {
                // A server that fails between the refs of one push reports them all as rejected.
                let landed = saved.intent.fresh_on(origin.source(), heads);
                let was_shared = saved.intent.is_shared;
                if !landed.is_empty() {
                    *in_part = landed;
                    orphans.push(saved);
                } else {
                    let intent = saved.discard();
                    let updates = intent.updates();
                    if updates.iter().chain(&intent.guards).all(|update| heads.get(&update.branch) == update.old) {
                        must_go_alone = true;
                        refusals += usize::from(!was_shared);
                        if refusals >= tries_after(&reason, &updates) {
                            return Err(refused_by(origin, &reason, intent.carries_code));
                        }
                    }
                    turned_down.push(intent);
                }
            }
            if let Some(mut saved) = adopt(origin, &mut orphans, &snapshot, heads)? {
                // No ref has held these commits since they were made, so `git gc` may have pruned them.
                for step in &mut saved.intent.steps {
                    step.pin =
                        step.pin.filter(|_| step.update.new.is_some_and(|tip| origin.repo.is_connected(tip, None)));
                }
                return Ok(self.landed(origin, saved));
            }

            let decided = rule(&snapshot).and_then(|decided| {
                self.check_may_write(write.origin, &snapshot, &decided.0)?;
                Ok(decided)
            });
            let (mut transaction, value) = match decided {
                Err(_) if is_recalled => continue,
                decided => decided?,
            };
            if self.add_overlooked(&mut snapshot, &transaction)? {
                first = Some(snapshot);
                continue;
            }
            // Some hosts refuse to delete branches, and a leftover branch harms nothing.
            if refusals > 0 && !transaction.indivisible {
                transaction.branches.retain(|write| write.base.is_some() || write.commit.is_some());
            }
            if transaction.is_empty() {
                return Ok(Committed { records: Vec::new(), updates: Vec::new(), value });
            }
            let change = Decided { request: write.request.clone(), transaction, value };
            let attempt = match self.writer.as_deref().zip(deciding) {
                Some((writer, deciding)) => {
                    let may_share = !must_go_alone && write.origin.is_none();
                    writer.send(deciding, origin, &snapshot, change, may_share)?
                }
                None => push_alone(origin, &snapshot, change)?,
            };
            match attempt {
                PushResult::Pushed(pushed) => match pushed.delivery {
                    Delivery::Landed => return Ok(self.landed(origin, pushed.saved)),
                    Delivery::Rejected(reason) => rejected = Some((pushed.saved, reason)),
                    Delivery::Lost => drop(pushed.saved.discard()),
                },
                PushResult::Outdated => {}
                PushResult::MustGoAlone => must_go_alone = true,
            }
            if is_recalled {
                continue;
            }
            let retries = retries.get_or_insert_with(|| Retries::new(began.elapsed(), self.writer.as_deref()));
            if let Err(error) = retries.wait() {
                rejected.map(|(saved, _)| saved.discard());
                return Err(error);
            }
        }
    }

    /// What holds for every write: it goes to the one store, overwrites no decided merge, repeats no epoch, and carries no secret.
    fn check_may_write(
        &self,
        elsewhere: Option<&Origin>,
        snapshot: &Snapshot,
        transaction: &Transaction,
    ) -> Result<()> {
        if elsewhere.is_none() && !transaction.is_empty() {
            self.check_is_the_store(&snapshot.policy)?;
            self.check_is_published(transaction)?;
        }
        if let Some(task) = overtaken_merge(snapshot, transaction) {
            return Err(Error::conflict(format!("the merge of {task} is decided, and not finished yet"))
                .hint(format!("finish it with `git delivery merge {task}`"))
                .cause(Cause::MergePending { task: task.to_string() }));
        }
        archive::check_may_start(snapshot, transaction)?;
        screen::refuse_secrets(elsewhere.unwrap_or(&self.origin), snapshot, transaction)
    }

    /// Notes locally what is now on the store. The change has happened, so nothing here may fail it.
    fn landed(&self, origin: &Origin, saved: Saved) -> Committed<Value> {
        let (receipts, mut sightings, mut parsed) = (self.receipts(), Vec::new(), Vec::new());
        for (Written { id, branch, commit, record }, grant) in &saved.intent.records {
            let (worker, epoch) = (record.claimant.clone(), record.epoch);
            let noted = match (grant, record.state.is_held()) {
                (true, _) => {
                    receipts.keep(&Receipt { worker, kind: record.kind, id: id.clone(), epoch, commit: *commit })
                }
                (_, false) => receipts.discard(&worker, &Item::new(record.kind, id), epoch),
                _ => Ok(()),
            };
            noted.unwrap_or_else(|error| self.warn(error.message));
            sightings.push(sighting(self.seen.borrow().get(branch), branch, *commit, Some(epoch)));
            parsed.push((*commit, Stored::parse(record.to_file().as_bytes())));
        }
        // An adopted push may have been overtaken, and what was seen since must not be forgotten.
        sightings.retain(|ours| {
            let expected = saved
                .intent
                .steps
                .iter()
                .find(|step| step.update.branch == ours.branch)
                .and_then(|step| step.update.old);
            self.seen.borrow().get(&ours.branch).is_none_or(|seen| {
                Some(seen.tip) == expected || !super::record_commit::descends(origin.source(), seen.tip, ours.tip)
            })
        });
        self.note_seen(&sightings);
        self.note_archiving(&saved.intent.updates());
        RecordCache::append(&self.cache, &parsed);
        saved
            .intent
            .steps
            .iter()
            .filter_map(|step| step.pin.zip(step.update.new))
            .for_each(|(pin, tip)| origin.pin(pin, tip));
        let intent = saved.discard();
        let updates = intent.updates();
        let records = intent.records.into_iter().map(|(written, _)| written).collect();
        Committed { records, updates, value: intent.value }
    }
}

/// How often `updates` are sent in all, if the remote turns them down for `reason` though no branch has moved.
fn tries_after(reason: &str, updates: &[RefUpdate]) -> usize {
    match Refusal::of(reason) {
        // A rival may have held the ref's lock and not yet moved it.
        Refusal::Other | Refusal::Hook => 4,
        Refusal::NoAccess => 1,
        _ => 1 + usize::from(updates.iter().any(|update| update.new.is_none())),
    }
}

/// The orphan that has landed, or can be made to. Those that still might stay in `orphans`.
fn adopt(
    origin: &Origin,
    orphans: &mut Vec<Saved>,
    snapshot: &Snapshot,
    heads: &crate::base::Heads,
) -> Result<Option<Saved>> {
    for saved in std::mem::take(orphans) {
        match saved.intent.progress(origin, heads)? {
            IntentState::Landed if saved.intent.is_current(snapshot) => return Ok(Some(saved)),
            IntentState::Partial(rest)
                if matches!(deliver(origin, &saved.intent, rest.clone()), Ok(Delivery::Landed)) =>
            {
                return Ok(Some(saved));
            }
            IntentState::Pending | IntentState::Partial(_) => orphans.push(saved),
            _ => drop(saved.discard()),
        }
    }
    Ok(None)
}

fn refused_by(origin: &Origin, reason: &str, carries_code: bool) -> Error {
    let refusal = Refusal::of(reason);
    let cause = if carries_code && refusal.is_about_content() { Cause::ContentRejected } else { Cause::Denied };
    Error::remote(format!("the push to {} was rejected: {reason}", place(origin)))
        .with_nothing_written()
        .hint(refusal.hint())
        .cause(cause)
}
