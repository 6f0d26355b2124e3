//! The exclusive resources of a task while it is merged. Its checks may use them, so somebody must hold each lease.
//!
//! A fleet and a careful worker keep the task's leases until it has landed. A merge takes any that is missing, under a
//! name of its own, and lets go of it when its train ends.

use super::hold::{self, Holder, Update};
use super::plan::{Id, TaskIx};
use super::record::{Availability, Intervention, Item, Kind, Record, State, Stored, Worker};
use super::{Caller, Observed, Snapshot, Transaction};
use crate::base::{Result, Span};

const MERGE_SUFFIX: &str = ".merge";

/// The name under which `merger` leases resources for its checks.
pub fn merge_worker(merger: &Worker) -> Worker {
    const ROOM: usize = 64 - MERGE_SUFFIX.len();
    let name: String = merger.as_str().chars().take(ROOM).collect();
    Worker::like(&format!("{name}{MERGE_SUFFIX}"))
}

/// Each exclusive resource of `task`, with its record if it has one.
pub fn leases_of(snapshot: &Snapshot, task: TaskIx) -> impl Iterator<Item = (&Id, Option<&Observed>)> {
    let resources = snapshot.valid_plan().graph.exclusive_resources(task);
    resources.map(|resource| (resource, snapshot.records.get(&Item::new(Kind::Lease, resource.as_str()))))
}

/// Whether somebody holds one of the exclusive resources of `task`.
pub fn is_any_held(snapshot: &Snapshot, task: TaskIx) -> bool {
    leases_of(snapshot, task).any(|(_, lease)| snapshot.availability(lease) == Availability::Live)
}

/// Refuses while a resource that the task's checks may use is leased for another task, or by another merge.
pub fn check_unshared(snapshot: &Snapshot, task: TaskIx, merger: &Caller) -> Result<()> {
    if !snapshot.policy.has_checks() {
        return Ok(());
    }
    let (id, own) = (snapshot.id(task), merge_worker(&merger.name()));
    for observed in leases_of(snapshot, task).filter_map(|(_, observed)| observed) {
        let is_usable = match (snapshot.availability(Some(observed)), observed.stored().map(Stored::record)) {
            (Availability::Invalid, _) => false,
            (Availability::Live, Some(lease)) if lease.claimant.as_str().ends_with(MERGE_SUFFIX) => {
                lease.claimant == own
            }
            (Availability::Live, Some(lease)) => lease.task.is_some_and(|user| user.key() == id.key()),
            _ => true,
        };
        if !is_usable {
            return Err(snapshot
                .unavailable(observed)
                .hint(format!("the checks of {id} may use it; run `git delivery merge {id}` once it is released")));
        }
    }
    Ok(())
}

/// Takes or renews what the checks of `tasks` need. It is empty once every lease will outlast a check.
pub fn lease_for_checks(snapshot: &Snapshot, tasks: &[TaskIx], merger: &Caller) -> Transaction {
    let own = merge_worker(&merger.name());
    // `setup` and `verify` each have the time limit, and no lease is renewed while they run.
    let longest_check = Span(2 * snapshot.policy.time_limit(None).as_secs() as i64);
    let length = hold::lease(snapshot, Kind::Lease, None).max(Span(2 * longest_check.0));
    let mut transaction = Transaction::default();
    for &task in tasks {
        for (resource, observed) in leases_of(snapshot, task) {
            if transaction.records.iter().any(|write| write.record.id == resource.as_str()) {
                continue;
            }
            let availability = snapshot.availability(observed);
            let previous = observed.and_then(Observed::stored).map(Stored::record);
            let is_in_hand =
                |lease: &Record| lease.claimant != own || lease.lease_until >= Some(snapshot.now + longest_check);
            if availability == Availability::Live && previous.as_ref().is_some_and(is_in_hand) {
                continue;
            }
            let mut record =
                Record::claim(previous, Kind::Lease, resource.to_string(), own.clone(), snapshot.now, length);
            record.task = Some(snapshot.id(task).clone());
            if availability == Availability::Expired {
                let reason = "its lease had run out, and the checks of a merge need it".to_owned();
                record.takeover = Some(Intervention::new(own.clone(), record.epoch, reason));
            }
            let subject =
                format!("{own} claims {resource} for the checks of {} (epoch {})", snapshot.id(task), record.epoch);
            transaction.record(snapshot, record, subject);
        }
    }
    transaction
}

/// The leases that the merges of `merger` hold, those of one that was killed included.
pub fn held_for_checks(snapshot: &Snapshot, merger: &Caller) -> Vec<Holder> {
    let own = merge_worker(&merger.name());
    held_by(snapshot, |worker| *worker == own)
}

/// The leases that are held by a worker that `is_ours`.
pub fn held_by(snapshot: &Snapshot, is_ours: impl Fn(&Worker) -> bool) -> Vec<Holder> {
    let resources = snapshot.plan().into_iter().flat_map(|plan| &plan.graph.resources);
    let leases = resources.filter_map(|it| snapshot.records.get(&Item::new(Kind::Lease, it.as_str()))?.summary());
    leases.filter(|lease| is_ours(&lease.claimant) && lease.state.is_held()).map(Holder::from).collect()
}

/// Those of [`held_by`] whose task has gone on without their holder, as when others merged it while that was down.
/// `is_in_hand` names the tasks whose leases somebody is looking after.
pub fn left_behind(
    snapshot: &Snapshot,
    is_ours: impl Fn(&Worker) -> bool,
    is_in_hand: impl Fn(&Id) -> bool,
) -> Vec<Holder> {
    let is_needed = |task: &Id| {
        let claim = snapshot.records.get(&Item::task(&task.key())).and_then(Observed::summary);
        is_in_hand(task) || claim.is_some_and(|claim| claim.state == State::Claimed && is_ours(&claim.claimant))
    };
    let task_of = |lease: &Holder| snapshot.records.get(&Item::new(Kind::Lease, &lease.id))?.stored()?.record().task;
    let mut leases = held_by(snapshot, &is_ours);
    leases.retain(|lease| !task_of(lease).is_some_and(|task| is_needed(&task)));
    leases
}

/// Lets go of `leases`. Those that are no longer held are passed over.
pub fn release(snapshot: &Snapshot, leases: &[Holder]) -> Transaction {
    let request = Update::releasing("its task has no more use for it");
    let releases = leases.iter().filter_map(|lease| hold::update(snapshot, lease, &request).ok());
    Transaction { records: releases.flat_map(|release| release.records).collect(), ..Transaction::default() }
}
