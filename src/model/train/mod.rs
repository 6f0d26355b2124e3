//! The merge train: which approved heads reach a target, in what order, and what must be verified first.
//!
//! A train merges each task onto the last, verifies the result once, and lands them all together. One merge is a
//! train of one. [`Train::next`] looks at a snapshot and names the next [`Step`]; whoever drives the train takes that
//! step, reports back, and asks again on a fresh snapshot. So a train that is killed leaves nothing to clean up.
//!
//! # The states of a merge
//!
//! ```text
//!                       atomic push
//! approved ─→ prepared ─→ verified ─────────────────────────→ concluded
//!    ↑           │           │  └─→ decided ─→ on the target ─→┘
//!    │           └─────┬─────┘         │
//!    │             sent back           │
//!    └──────────── cancelled ←─────────┘
//! ```
//!
//! - **Approved.** The claim names a submitted head, and [`gate::merge`] lets it through. The gate is asked again on
//!   the very snapshot that is published, so a takeover or an objection during a long verification stops the merge.
//! - **Prepared** and **verified** exist only in the merger's clone. A conflict or a failed check **sends the task
//!   back** with a finding. If the target moves meanwhile, the merge is prepared again. The merger then also notes
//!   on the claim that the merge is wanted, so that whoever keeps winning the race takes it along.
//! - Where one atomic push can do it, that push appends to every claim, moves the target and writes the ledger. The
//!   claims are the fence: if any has changed, nothing lands.
//! - A separate repository, a host with no atomic push and a forge need two steps. The merge is first **decided**:
//!   each claim gets `merging`, with the tip that the train builds on and the tree that was verified. From then on
//!   anybody may put it **on the target**, and nobody may change those claims. It is **cancelled** only once it can
//!   no longer land. See [`settle`].
//! - **Concluded.** The claim has `merged`, and the ledger has the task.
//!
//! A server that crashes can apply half of an atomic push. If the target has the head, the next merger concludes it.
//! If only the claim says so, [`gate::resume`] tells that from a merge which a person has taken back.

mod chain;
mod checks;
mod facts;
mod outcome;
mod publish;
mod search;
pub mod settle;
mod step;

use self::chain::ChainBuilder;
pub use self::checks::{Checks, Code, Experience, FailedCheck};
pub use self::facts::{Candidate, Fault, Presence, Publishing, Repository, Target};
pub use self::outcome::{Merged, Outcome};
use self::publish::Arrival;
pub use self::step::{Approval, Passenger, Probe, Publication, Step};
use crate::base::{Cause, Error, Kind, Oid, Result};
use crate::model::gate::{self, Cleared};
use crate::model::journal::fix;
use crate::model::plan::{Id, TaskIx};
use crate::model::{Caller, Snapshot, resources};

/// A host that rejects this many tasks in a row, each alone, objects to something else than their content.
const MAX_REJECTIONS: usize = 3;

/// Where a passenger stands on one snapshot.
enum Place {
    OnForge,
    Decided,
    OnTarget(Box<Arrival>),
    Cleared(Box<Cleared>),
}

pub struct Train {
    merger: Caller,
    /// Those with no outcome yet, in order.
    line: Vec<Passenger>,
    /// Those that another merger left waiting. `None` before the first look.
    taken_along: Option<Vec<Id>>,
    checks: Checks,
    /// How many verifications may run at once.
    slots: usize,
    /// What the target held when the last verification began, unless this train has moved it since.
    verified_against: Option<Code>,
    /// The head that the forge, asked a moment ago, had nothing against.
    clear_on_forge: Option<Oid>,
    rejections_in_a_row: usize,
    has_lost_a_race: bool,
    has_leases: bool,
}

impl Train {
    pub fn new(merger: Caller, passengers: Vec<Passenger>, experience: Experience, slots: usize) -> Self {
        Self {
            merger,
            line: passengers,
            taken_along: None,
            checks: Checks::new(experience),
            slots,
            verified_against: None,
            clear_on_forge: None,
            rejections_in_a_row: 0,
            has_lost_a_race: false,
            has_leases: false,
        }
    }

    /// Those with no outcome yet.
    pub fn line(&self) -> &[Passenger] {
        &self.line
    }

    /// Whether the task rides only because another merger left it waiting.
    pub fn is_taken_along(&self, id: &Id) -> bool {
        self.taken_along.iter().flatten().any(|other| other == id)
    }

    /// Whether it may have left its tasks waiting for another train, which can land them even if this one fails.
    pub fn has_lost_a_race(&self) -> bool {
        self.has_lost_a_race
    }

    /// Whether its merger may hold leases for checks, which must be released when the train ends.
    pub fn has_leases(&self) -> bool {
        self.has_leases
    }

    /// What the next train should know.
    pub fn experience(&self) -> &Experience {
        &self.checks.experience
    }

    /// The checks that failed, and then passed on the same code.
    pub fn flaky(&self) -> &[FailedCheck] {
        &self.checks.flaky
    }

    /// Puts the tasks that a merger left waiting after a lost race at the front. Only the first call does anything,
    /// so that a newcomer never spoils a verification.
    pub fn take_along(&mut self, snapshot: &Snapshot, repository: &Id) -> Result<()> {
        if self.taken_along.is_none() {
            let mut waiting = publish::left_waiting(snapshot, repository, &self.merger)?;
            waiting.retain(|other| self.line.iter().all(|own| own.id != other.id));
            self.taken_along = Some(waiting.iter().map(|other| other.id.clone()).collect());
            self.line.splice(..0, waiting);
        }
        Ok(())
    }

    pub fn next(&mut self, snapshot: &Snapshot, target: &Target, repo: &dyn Repository) -> Result<Step> {
        let clear_on_forge = self.clear_on_forge.take();
        self.has_leases |= !resources::held_for_checks(snapshot, &self.merger).is_empty();
        let mut dropped = Publication::default();
        let mut arrivals = Vec::new();
        let mut cleared = Vec::new();
        for passenger in &self.line {
            match self.place(snapshot, target, repo, passenger, clear_on_forge) {
                Ok(Place::Decided) => return Ok(Step::Settle(passenger.id.clone())),
                Ok(Place::OnForge) if cleared.is_empty() => return Ok(Step::AskForge(passenger.clone())),
                Ok(Place::OnForge) => {}
                Ok(Place::OnTarget(arrival)) => arrivals.push(*arrival),
                Ok(Place::Cleared(head)) => cleared.push(*head),
                Err(error) if matches!(error.kind, Kind::Io | Kind::Remote) => return Err(error),
                Err(error) => dropped.outcomes.push((passenger.id.clone(), Outcome::Dropped(error))),
            }
        }
        if !dropped.outcomes.is_empty() {
            return Ok(Step::Publish(dropped));
        }
        if !arrivals.is_empty() {
            arrivals.truncate(self.checks.experience.push_limit.unwrap_or(usize::MAX));
            return publish::conclude(snapshot, target, repo, arrivals).map(Step::Publish);
        }
        if cleared.is_empty() {
            return Ok(Step::Done);
        }
        // Two checks at once would both use the resource.
        let graph = &snapshot.plan()?.graph;
        let is_exclusive = cleared.iter().any(|cleared| graph.exclusive_resources(cleared.task).next().is_some());
        let slots = if is_exclusive { 1 } else { self.slots };
        let planner = ChainBuilder {
            snapshot,
            target,
            repo,
            merger: &self.merger,
            checks: &self.checks,
            slots,
            cleared: &cleared,
        };
        let step = planner.next()?;
        if matches!(step, Step::Verify(_)) {
            let tasks: Vec<TaskIx> = cleared.iter().map(|cleared| cleared.task).collect();
            let transaction = resources::lease_for_checks(snapshot, &tasks, &self.merger);
            if !transaction.is_empty() {
                self.has_leases = true;
                return Ok(Step::Publish(Publication { transaction, ..Publication::default() }));
            }
            let code = repo.code_of(target.tip)?;
            if self.verified_against.as_ref().is_some_and(|then| *then != code) {
                self.has_lost_a_race = true;
                let request = publish::leave_waiting(snapshot, &cleared, &self.merger)?;
                if !request.transaction.is_empty() {
                    return Ok(Step::Publish(request));
                }
            }
            self.verified_against = Some(code);
        }
        Ok(step)
    }

    pub fn checked(&mut self, code: Code, failure: Option<FailedCheck>) {
        self.checks.note(code, failure);
    }

    pub fn cleared_on_forge(&mut self, head: Oid) {
        self.clear_on_forge = Some(head);
    }

    /// Takes the tasks that have their outcome out of the line.
    pub fn published(&mut self, outcomes: &[(Id, Outcome)]) {
        for (id, outcome) in outcomes {
            self.line.retain(|passenger| passenger.id != *id);
            match outcome {
                Outcome::Merged(_) => {
                    self.checks.count_landing();
                    self.verified_against = None;
                    self.rejections_in_a_row = 0;
                }
                Outcome::SentBack(fault) if fault.cause == fix::Cause::Verify => self.checks.count_blame(),
                _ => {}
            }
        }
    }

    /// A push of `tasks` failed. An error that other tasks would meet too is given back.
    pub fn rejected(&mut self, tasks: &[Id], error: Error) -> Result<Option<(Id, Outcome)>> {
        let may_be_theirs = error.is(&Cause::ContentRejected) || (error.is_refusal() && !error.is(&Cause::Contention));
        if !may_be_theirs {
            return Err(error);
        }
        self.isolate(tasks, error)
    }

    /// One of `tasks` may be why they could not be pushed or checked out. Halving the train finds it, and also a
    /// limit on refs. Its outcome is returned once it has failed alone.
    pub fn isolate(&mut self, tasks: &[Id], error: Error) -> Result<Option<(Id, Outcome)>> {
        let [task] = tasks else {
            self.checks.experience.push_limit = Some((tasks.len() / 2).max(1));
            return Ok(None);
        };
        self.checks.experience.push_limit = None;
        self.rejections_in_a_row += 1;
        if self.rejections_in_a_row >= MAX_REJECTIONS {
            return Err(error);
        }
        let outcome =
            if error.is(&Cause::ContentRejected) { Outcome::Rejected(error) } else { Outcome::Dropped(error) };
        Ok(Some((task.clone(), outcome)))
    }

    fn place(
        &self,
        snapshot: &Snapshot,
        target: &Target,
        repo: &dyn Repository,
        passenger: &Passenger,
        clear_on_forge: Option<Oid>,
    ) -> Result<Place> {
        let task = snapshot.plan()?.graph.resolve(passenger.id.as_str())?;
        let record = snapshot.record_of(task);
        let submitted = record.as_ref().and_then(|record| record.submitted_head());
        let is_decided = record.as_ref().is_some_and(|record| record.merging.is_some());
        if snapshot.pull_of(task)?.is_some() && (is_decided || submitted.is_none() || submitted != clear_on_forge) {
            return Ok(Place::OnForge);
        }
        if is_decided {
            return Ok(Place::Decided);
        }
        let tip = target.heads.get(&repo.branch_of(task)?);
        let Some(record) = record else { return self.clear(snapshot, task, passenger, tip) };

        // Only the target proves a merge. A push that landed by half has left either it or the claim behind.
        if let Some(head) = submitted {
            return match repo.find(head, None)? {
                Presence::Absent => self.clear(snapshot, task, passenger, tip),
                Presence::Reverted => Err(gate::reverted(&record, head)),
                Presence::Merged(commit) => {
                    let newer = tip.filter(|tip| *tip != head && !repo.contains(target.tip, *tip));
                    gate::check_unopposed(snapshot, task, newer.or(Some(head)))?;
                    // A person may vouch for a merge that was made by hand. A worker could have made it to skip the gate.
                    if !self.merger.is_person() {
                        let approval = passenger.approval.as_ref().map(|approval| &approval.judgement);
                        gate::merge(snapshot, task, &self.merger, Some(head), approval)?;
                    }
                    let merge = target.merge_of(head, repo.tree_of(target.tip)?, passenger.keep_open);
                    Ok(Place::OnTarget(Box::new(Arrival { task, record, merge, commit })))
                }
            };
        }
        let Some(merge) = record.merged.clone() else { return self.clear(snapshot, task, passenger, tip) };
        let presence = repo.find(merge.head, Some(&merge))?;
        if presence == Presence::Absent {
            let cleared = gate::resume(snapshot, task, &self.merger, record, &merge, tip)?;
            return Ok(Place::Cleared(Box::new(cleared)));
        }
        let arrival = Arrival { task, record, merge, commit: presence.commit() };
        let is_taken_back = !arrival.is_recorded(snapshot)?
            && (presence == Presence::Reverted || repo.was_recorded(task, arrival.merge.head)?);
        if is_taken_back {
            return Err(gate::taken_back(&arrival.record, &arrival.merge));
        }
        Ok(Place::OnTarget(Box::new(arrival)))
    }

    fn clear(&self, snapshot: &Snapshot, task: TaskIx, passenger: &Passenger, tip: Option<Oid>) -> Result<Place> {
        let approval = passenger.approval.as_ref();
        let mut cleared = gate::merge(snapshot, task, &self.merger, tip, approval.map(|approval| &approval.judgement))?;
        resources::check_unshared(snapshot, task, &self.merger)?;
        if let Some(Approval { news, .. }) = approval {
            cleared.record.handoff.take_in(news);
        }
        Ok(Place::Cleared(Box::new(Cleared { keep_open: passenger.keep_open, ..cleared })))
    }
}
