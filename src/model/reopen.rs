//! A person's way out of a record that nothing else can change.

use serde::Serialize;

use super::instruct::Steer;
use super::state::TaskState;
use super::{Observed, Snapshot, Transaction};
use crate::base::{Error, Result, Span};
use crate::model::journal::review::Review;
use crate::model::plan::Id;
use crate::model::plan::ledger::{self, Status};
use crate::model::record::{Availability, Epoch, Intervention, Kind, Record, State, Unreadable, Worker};

#[derive(Clone, Debug, Serialize)]
pub struct Reopen {
    pub name: String,
    pub by: Worker,
    pub reason: String,
    /// The epoch of a live holder to turn out.
    pub evict: Option<Epoch>,
}

/// What the history of an invalid record still tells.
#[derive(Clone, Debug, Default)]
pub struct Salvage {
    pub last_readable: Option<Record>,
    /// Each might have started an epoch.
    pub commits_since: u64,
}

pub fn reopen(snapshot: &Snapshot, request: &Reopen, salvage: &Salvage) -> Result<Transaction> {
    let (item, id) = snapshot.resolve(&request.name)?;
    let observed = snapshot.records.get(&item).ok_or_else(|| {
        let is_closed =
            snapshot.plan().is_ok_and(|plan| plan.graph.find(&item.key).is_some_and(|task| !plan.is_open(task)));
        Error::refused(format!("{id} has no record to reopen")).hint(if is_closed {
            format!("to have it done, remove {} and push that", ledger::path(&item.key))
        } else {
            format!("run `git delivery claim {id}`")
        })
    })?;
    let mut record = match &observed.content {
        Ok(stored) => check_valid(snapshot, observed, stored.record(), request)?,
        Err(newer @ Unreadable::NewerSchema(_)) => {
            return Err(Error::refused(format!("{id} cannot be reopened: its {newer}")).hint("upgrade git-delivery"));
        }
        Err(_) => {
            let known = salvage.last_readable.as_ref().map_or(0, |record| record.epoch.get()) + salvage.commits_since;
            let mut record = Record::claim(
                salvage.last_readable.clone(),
                item.kind,
                id.clone(),
                request.by.clone(),
                snapshot.now,
                Span(0),
            );
            record.epoch = Epoch::FIRST.plus(known.max(observed.lost_epoch.map_or(0, Epoch::get)));
            // A lease must name a task; where none can be read, it names itself.
            let task = salvage.last_readable.as_ref().and_then(|record| record.task.clone());
            record.task = task.or_else(|| id.parse().ok()).filter(|_| item.kind == Kind::Lease);
            record
        }
    };
    // A head that nothing speaks against is kept for review, since it may be the reviewer that failed.
    let state = snapshot.task_of(observed).map(|task| TaskState::of(snapshot, task));
    let keeps_head = request.evict.is_none() && state.is_some_and(|state| state.has_unopposed_head());
    free(snapshot, &mut record, &request.by, &request.reason, keeps_head);

    let subject = format!("{} reopens {id}: {}", request.by, request.reason);
    let mut transaction = Transaction::default();
    if let Some(state) = state {
        // Whoever turns a holder out does not mean that holder to take the task straight back.
        let steer = Steer { by: &request.by, words: Some(&request.reason), interrupts: request.evict.is_none() };
        steer.record(snapshot, state.task, subject.clone(), &mut transaction)?;
        clear_review(snapshot, state.id(), &request.by, &mut transaction)?;
    }
    transaction.record(snapshot, record, subject);
    Ok(transaction)
}

/// Releases `record`, whoever holds it, and clears whatever made it wait for a person.
pub(super) fn free(snapshot: &Snapshot, record: &mut Record, by: &Worker, reason: &str, keeps_head: bool) {
    record.enter(State::Released, snapshot.now, Span(0));
    record.parked = None;
    record.merged = None;
    record.handoff.blocker = None;
    record.handoff.question = None;
    if !keeps_head {
        withdraw_head(record);
    }
    record.reopened = Some(Intervention::new(by.clone(), record.epoch, reason.to_owned()));
}

/// Leaves the record's epoch nothing that a review or a merge would accept.
pub(super) fn withdraw_head(record: &mut Record) {
    if record.state.is_held() || record.handoff.prs.is_empty() {
        record.submitted = None;
    } else if record.submitted_head().is_some() {
        // A pull request with no submission at all reads as work in review, which no builder would be offered.
        record.epoch = record.epoch.plus(1);
    }
}

/// Forgets the task's last verdict, and with it the count of failed rounds.
pub(super) fn clear_review(snapshot: &Snapshot, id: &Id, by: &Worker, transaction: &mut Transaction) -> Result<()> {
    let (journal, key) = (snapshot.journal()?, id.key());
    if journal.get::<Review>(key.as_str())?.is_some() {
        transaction
            .event(journal, Some(id), format!("{by} clears the review rounds of {id}"))
            .remove::<Review>(key.as_str());
    }
    Ok(())
}

fn check_valid(snapshot: &Snapshot, observed: &Observed, record: Record, request: &Reopen) -> Result<Record> {
    let (plan, id) = (snapshot.plan()?, &record.id);
    let ledger = plan.graph.find(&observed.item.key).and_then(|task| plan.status(task));
    let may_still_land =
        snapshot.task_of(observed).is_some_and(|task| TaskState::of(snapshot, task).has_unfinished_merge());
    let holder = snapshot.describe_holder(&observed.stored().expect("it is valid").summary);
    match (snapshot.availability(Some(observed)), request.evict) {
        (_, Some(epoch)) if epoch != record.epoch || !record.state.is_held() => {
            Err(Error::conflict(format!("epoch {epoch} does not hold {id}: it is {holder}"))
                .hint(format!("see `git delivery show {id}`")))
        }
        (_, Some(_)) => Ok(record),
        _ if record.parked.is_some() => Ok(record),
        (Availability::Released, None) if record.handoff.blocker.is_some() => Ok(record),
        (Availability::Live | Availability::Expired, None) => {
            Err(Error::conflict(format!("{id} is {holder}")).hint(format!(
                "to turn the holder out, run `git delivery reopen {id} --evict --epoch {} --reason TEXT`",
                record.epoch
            )))
        }
        (Availability::Delivered | Availability::Complete, None) if may_still_land => {
            Err(Error::refused(format!("the merge of {id} is decided and can still land"))
                .hint(format!("finish it with `git delivery merge {id}`")))
        }
        (Availability::Delivered | Availability::Complete, None) if ledger.is_none() => Ok(record),
        (Availability::Complete, None) if ledger == Some(Status::Delivered) => Ok(record),
        (availability, None) => Err(Error::refused(format!("{id} is {availability}; there is nothing to reopen"))
            .hint(format!("see `git delivery show {id}`"))),
    }
}
