//! The transactions of a train.

use super::facts::{Candidate, Fault, Publishing, Repository, Target};
use super::outcome::{Merged, Outcome};
use super::step::{Passenger, Publication};
use crate::base::{Oid, Result, text};
use crate::model::gate::{self, Cleared};
use crate::model::journal::fix::Fix;
use crate::model::merge::{self, Landing};
use crate::model::plan::ledger::Status;
use crate::model::plan::policy::forge::MergeMethod;
use crate::model::plan::{Id, Plan, TaskIx};
use crate::model::record::{Merge, MergeWanted, Record, State, TrainMember};
use crate::model::{BranchWrite, Caller, NewCommit, Snapshot, review};

/// A cleared head, merged onto the car before it.
pub(super) struct Car<'a> {
    pub cleared: &'a Cleared,
    pub candidate: Candidate,
}

/// A merge that its target has.
pub(super) struct Arrival {
    pub task: TaskIx,
    pub record: Record,
    pub merge: Merge,
    pub commit: Option<Oid>,
}

impl Arrival {
    /// Whether the claim and the ledger already say all that they should.
    pub fn is_recorded(&self, snapshot: &Snapshot) -> Result<bool> {
        let is_concluded = self.record.merging.is_none() && self.record.submitted_head().is_none();
        let status = snapshot.plan()?.status(self.task);
        let is_in_ledger =
            status.is_some_and(|status| status != Status::Delivered || self.record.state != State::Complete);
        Ok(is_concluded && (self.merge.keep_open || is_in_ledger))
    }
}

/// Lands verified cars where one push can, and otherwise decides them.
pub(super) fn land(
    snapshot: &Snapshot,
    target: &Target,
    repo: &dyn Repository,
    cars: &[Car<'_>],
    merger: &Caller,
) -> Result<Publication> {
    let tip = cars.last().expect("a train has a car").candidate.commit;
    let tree = repo.tree_of(tip)?;
    let squash = snapshot.policy.merge_method == MergeMethod::Squash;
    let merge_of = |cleared: &Cleared| Merge {
        squash,
        reviewer: cleared.reviewer.clone(),
        ..target.merge_of(cleared.head, tree, cleared.keep_open)
    };

    let pull = snapshot.pull_of(cars[0].cleared.task)?;
    if pull.is_some() || !matches!(target.publishing, Publishing::Atomic { .. }) {
        let mut publication = Publication::default();
        let member =
            |car: &Car<'_>| TrainMember { task: snapshot.id(car.cleared.task).clone(), head: car.cleared.head };
        let train: Vec<TrainMember> = if cars.len() > 1 { cars.iter().map(member).collect() } else { Vec::new() };
        for Car { cleared, .. } in cars {
            let mut merge = Merge { train: train.clone(), ..merge_of(cleared) };
            if let Some(pull) = &pull {
                merge.pull_request = Some(pull.link.number);
                merge.keep_open |= pull.keep_open;
            }
            publication.transaction.join(merge::decide(snapshot, cleared, merge, &merger.name())?);
            publication.tasks.push(snapshot.id(cleared.task).clone());
        }
        return Ok(publication);
    }

    let mut conclusion = Conclusion::new(snapshot, target, repo)?;
    for Car { cleared, candidate } in cars {
        let arrival = Arrival {
            task: cleared.task,
            record: cleared.record.clone(),
            merge: merge_of(cleared),
            commit: Some(candidate.commit),
        };
        conclusion.add(
            arrival,
            candidate.status,
            format!("{}; merged by {}", cleared.approval, merger.name()),
            true,
        )?;
    }
    let (mut publication, ledger) = conclusion.finish(tip);
    let write = BranchWrite { commit: ledger, ..BranchWrite::moving(&target.branch, Some(target.tip), Some(tip)) };
    publication.transaction.branches.insert(0, write);
    Ok(publication)
}

/// Whatever the claims, the journal and the ledger still lack of merges that their target has.
pub(super) fn conclude(
    snapshot: &Snapshot,
    target: &Target,
    repo: &dyn Repository,
    arrivals: Vec<Arrival>,
) -> Result<Publication> {
    let mut conclusion = Conclusion::new(snapshot, target, repo)?;
    for arrival in arrivals {
        if arrival.is_recorded(snapshot)? {
            conclusion.report(&arrival)?;
        } else if let Err(error) = gate::check_same_run(snapshot, &arrival.record) {
            conclusion.publication.outcomes.push((snapshot.id(arrival.task).clone(), Outcome::Dropped(error)));
        } else {
            let note = format!("{} has the head {}", target.branch, arrival.merge.head.short());
            conclusion.add(arrival, None, note, false)?;
        }
    }
    let (mut publication, ledger) = conclusion.finish(target.tip);
    if let Some(ledger) = ledger {
        let branch = snapshot.ledger_branch();
        publication.transaction.branches.insert(0, BranchWrite::appending(branch, snapshot.heads.get(branch), ledger));
    }
    Ok(publication)
}

/// Gathers the ends of several merges into one transaction with one ledger commit.
struct Conclusion<'a> {
    snapshot: &'a Snapshot,
    target: &'a Target,
    repo: &'a dyn Repository,
    plan: &'a Plan,
    publication: Publication,
    entries: Vec<NewCommit>,
    statuses: Vec<(TaskIx, Status)>,
}

impl<'a> Conclusion<'a> {
    fn new(snapshot: &'a Snapshot, target: &'a Target, repo: &'a dyn Repository) -> Result<Self> {
        let plan = snapshot.plan()?;
        let publication = Publication::default();
        Ok(Self { snapshot, target, repo, plan, publication, entries: Vec::new(), statuses: Vec::new() })
    }

    /// `moves_target` says that the target gets the merge in this same push.
    fn add(&mut self, mut arrival: Arrival, status: Option<Status>, note: String, moves_target: bool) -> Result<()> {
        let task = arrival.task;
        let status = status.unwrap_or_else(|| self.earned_status(task));
        let deletion = self.deletion(&arrival)?;
        arrival.merge.deletes_branch = moves_target && deletion.is_some();
        arrival.merge.train.clear();
        let recorded = self.plan.status(task).filter(|recorded| *recorded != Status::Delivered);
        let merged = self.merged(&arrival, recorded.or(Some(status)));

        let landing = Landing { merge: arrival.merge, commit: arrival.commit, status, note };
        let (transaction, entry) = merge::conclude(self.snapshot, task, arrival.record, landing)?;
        self.publication.transaction.join(transaction);
        if let Some(entry) = entry {
            self.entries.push(entry);
            self.statuses.push((task, status));
        }
        match self.target.publishing {
            Publishing::Separate => self.publication.deletions.extend(deletion),
            Publishing::Atomic { .. } | Publishing::RefByRef => self.publication.transaction.branches.extend(deletion),
        }
        self.publication.tasks.push(merged.id.clone());
        self.publication.outcomes.push((merged.id.clone(), Outcome::Merged(merged)));
        Ok(())
    }

    /// Reports a merge that needs no write.
    fn report(&mut self, arrival: &Arrival) -> Result<()> {
        let mut merged = self.merged(arrival, self.plan.status(arrival.task));
        merged.commit = arrival.record.handoff.merges.last().and_then(|commit| commit.parse().ok()).or(merged.commit);
        if self.target.publishing == Publishing::Separate {
            self.publication.deletions.extend(self.deletion(arrival)?);
        }
        self.publication.outcomes.push((merged.id.clone(), Outcome::Merged(merged)));
        Ok(())
    }

    fn merged(&self, arrival: &Arrival, status: Option<Status>) -> Merged {
        Merged {
            id: self.snapshot.id(arrival.task).clone(),
            head: arrival.merge.head,
            target: self.target.branch.clone(),
            commit: arrival.commit,
            status: status.filter(|_| !arrival.merge.keep_open),
            unverified: self.snapshot.policy.verify.is_none(),
            clone_at: self.target.clone_at.clone(),
        }
    }

    /// An earlier task of the train may be the one whose completion this one waits for.
    fn earned_status(&self, task: TaskIx) -> Status {
        if self.plan.may_complete(task) || self.statuses.is_empty() {
            return self.plan.earned_status(task);
        }
        let mut ledger: Vec<Option<Status>> = self.plan.graph.indexes().map(|task| self.plan.status(task)).collect();
        for (earlier, status) in &self.statuses {
            ledger[earlier.index()] = Some(*status);
        }
        Plan::from_statuses(self.plan.graph.clone(), ledger).earned_status(task)
    }

    fn deletion(&self, arrival: &Arrival) -> Result<Option<BranchWrite>> {
        let branch = self.repo.branch_of(arrival.task)?;
        match merge::deletion(self.snapshot.id(arrival.task), &branch, &self.target.heads, arrival.merge.head) {
            Some(deletion) if self.repo.can_delete(&branch)? => Ok(Some(deletion)),
            _ => Ok(None),
        }
    }

    fn finish(mut self, new_tip: Oid) -> (Publication, Option<NewCommit>) {
        if !self.publication.tasks.is_empty() {
            self.publication.new_tip = Some(new_tip);
        }
        if self.entries.len() < 2 {
            return (self.publication, self.entries.pop());
        }
        let tasks = self.statuses.iter().map(|(task, _)| self.snapshot.id(*task));
        let message = format!("Record {}: {}", text::count(self.entries.len(), "task"), text::list(tasks));
        let files = self.entries.into_iter().flat_map(|entry| entry.files).collect();
        (self.publication, Some(NewCommit { message, files }))
    }
}

impl Publication {
    pub(super) fn send_back(
        &mut self,
        snapshot: &Snapshot,
        cleared: &Cleared,
        fault: &Fault,
        by: &Caller,
    ) -> Result<()> {
        // The advice is no part of the evidence, or the same failure on another machine would queue again.
        let mut fix = Fix::new(fault.cause, fault.reason.clone(), Some(fault.head), by.name(), snapshot.now);
        if !fault.advice.is_empty() {
            fix.reason = format!("{}.\n{}", fault.reason.trim_end_matches('.'), fault.advice);
        }
        self.transaction.join(review::queue_finding(snapshot, cleared.task, fix)?);
        let mut record = cleared.record.clone();
        if record.submitted_head().is_none() {
            self.transaction.join(merge::cancel(snapshot, record, &fault.reason));
        } else if record.submitted.as_mut().and_then(|submitted| submitted.merge_wanted.take()).is_some() {
            let subject = format!("{} no longer waits for a train", record.id);
            self.transaction.record(snapshot, record, subject);
        }
        self.outcomes.push((snapshot.id(cleared.task).clone(), Outcome::SentBack(fault.clone())));
        Ok(())
    }
}

/// Notes on each claim that its merge is wanted. The note ends with the submission that it is part of.
pub(super) fn leave_waiting(snapshot: &Snapshot, cleared: &[Cleared], merger: &Caller) -> Result<Publication> {
    let mut publication = Publication::default();
    for cleared in cleared {
        let mut record = cleared.record.clone();
        let Some(submitted) = record.submitted.as_mut().filter(|submitted| submitted.merge_wanted.is_none()) else {
            continue;
        };
        if snapshot.pull_of(cleared.task)?.is_none() {
            submitted.merge_wanted = Some(MergeWanted { by: merger.name(), keep_open: cleared.keep_open });
            let subject = format!("{} leaves {} waiting for the next train", merger.name(), record.id);
            publication.transaction.record(snapshot, record, subject);
        }
    }
    Ok(publication)
}

/// The tasks of this target whose merge is wanted, and which `merger` may merge.
pub(super) fn left_waiting(snapshot: &Snapshot, repository: &Id, merger: &Caller) -> Result<Vec<Passenger>> {
    let graph = &snapshot.plan()?.graph;
    let submitted =
        snapshot.records.iter().filter_map(|observed| observed.summary()).filter(|summary| summary.in_review);
    let mut waiting = Vec::new();
    for task in submitted.filter_map(|summary| graph.find(&summary.item.key)) {
        let Some(submission) = snapshot.record_of(task).and_then(|record| record.submitted) else { continue };
        if let Some(wanted) = submission.merge_wanted
            && graph.repo(task) == repository
            && snapshot.pull_of(task)?.is_none()
            && gate::merge(snapshot, task, merger, Some(submission.head), None).is_ok()
        {
            waiting.push(Passenger { keep_open: wanted.keep_open, ..Passenger::new(snapshot.id(task).clone()) });
        }
    }
    Ok(waiting)
}
