//! Clearing away what a fleet has left when its last job ends, or what a killed one left: worktrees, claims and leases.

use std::collections::BTreeSet;

use super::{Event, Fleet, attempt, choose};
use crate::base::Result;
use crate::exec::Lock;
use crate::local::{Binding, Fleets};
use crate::model::hold::{Holder, Update};
use crate::model::journal::run::RunState;
use crate::model::plan::ledger::Status;
use crate::model::plan::{Id, TaskIx};
use crate::model::record::{Availability, Kind, State, Summary, Worker};
use crate::model::state::{Stage, TaskState};
use crate::model::{Observed, Snapshot, resources};
use crate::ops;
use crate::store::{Store, Written};

/// What cannot be cleared away is only a warning.
pub(super) fn tidy_up(fleet: &Fleet, store: &Store, snapshot: &Snapshot, mut tell: impl FnMut(Event)) -> Result<()> {
    let mut attempt = |step: &dyn Fn() -> Result<()>| {
        fleet.with_retries(&mut tell, step).unwrap_or_else(|error| tell(Event::Warning { message: error.message }));
    };
    let plan = snapshot.plan()?;
    let bound = Binding::all(&store.settings.work(&plan.graph, &fleet.run.repository)?)?;
    let is_finished = |id: &&Id| {
        plan.graph.find(&id.key()).is_some_and(|task| {
            plan.status(task).is_some() && snapshot.availability(snapshot.claim_of(task)) != Availability::Live
        })
    };
    let ours = bound.iter().filter(|(_, binding)| fleet.is_ours(&binding.worker)).map(|(_, binding)| &binding.id);
    for id in ours.filter(is_finished).collect::<BTreeSet<_>>() {
        let is_cancelled = plan.status(plan.graph.resolve(id.as_str())?) == Some(Status::Superseded);
        attempt(&|| ops::retire::retire_task(store, id.as_str(), is_cancelled).map(drop));
    }
    // Such as a task that waited for a red base. Held, it would be shut to any later run until its lease ran out.
    // One that is still being built stays held, since its worktree may have an agent or uncommitted work.
    let is_left = |(task, claim): &(TaskIx, &Summary)| {
        fleet.is_ours(&claim.claimant)
            && claim.state == State::Claimed
            && matches!(TaskState::of(snapshot, *task).stage, Stage::InReview | Stage::Approved)
    };
    for (_, claim) in choose::claims_in_run(fleet, snapshot).filter(is_left) {
        let request = Update::releasing("the fleet ended");
        attempt(&|| ops::release::release_or_block(store, &claim.into(), &request, None).map(drop));
    }
    let leases = resources::held_by(snapshot, |worker| fleet.is_ours(worker));
    attempt(&|| ops::leases::release(store, &leases));
    attempt(&|| ops::retire::record_retirements(store));
    store.take_warnings().into_iter().for_each(|message| tell(Event::Warning { message }));
    Ok(())
}

/// Clears away what killed fleets of this clone have left, and none will resume: agents on tasks that have been freed,
/// and claims and leases in runs that are over, which would shut out others until they ran out.
/// `turn` is as for [`Fleets::stopped`].
pub(super) fn after_killed_fleets(
    store: &Store,
    snapshot: &Snapshot,
    turn: &Lock,
    mut tell: impl FnMut(Event),
) -> Result<()> {
    let fleets = Fleets(&store.settings.plan).stopped(turn)?;
    if fleets.is_empty() || snapshot.plan().is_err() {
        return Ok(());
    }
    let is_of_stopped_fleet = |binding: &Binding| fleets.iter().any(|fleet| binding.worker.is_in_fleet(&fleet.name));
    stop_ownerless_agents(store, snapshot, is_of_stopped_fleet)?;
    for stopped in &fleets {
        if snapshot.runs.iter().any(|run| run.name.key() == stopped.run && run.state != RunState::Aborted) {
            continue;
        }
        let is_its = |worker: &Worker| worker.is_in_fleet(&stopped.name);
        let claims = snapshot.records.iter().filter_map(Observed::summary);
        let left = claims.filter(|claim| claim.item.kind == Kind::Task && claim.state == State::Claimed);
        for holder in left.filter(|claim| is_its(&claim.claimant)).map(Holder::from) {
            if let Err(error) = release_in_ended_run(store, snapshot, &holder) {
                tell(Event::Warning { message: error.message });
            }
        }
        let merger = resources::merge_worker(&stopped.name);
        ops::leases::release(store, &resources::held_by(snapshot, |worker| is_its(worker) || *worker == merger))?;
    }
    Ok(())
}

/// No fleet has screened what the agent committed, so it stays in this clone, where the task's next claim resumes it.
fn release_in_ended_run(store: &Store, snapshot: &Snapshot, holder: &Holder) -> Result<Written> {
    let request = Update::releasing("its run is over");
    let Some((worktree, binding)) = ops::worktree::of_claim(store, snapshot, holder)? else {
        return ops::release::release_or_block(store, holder, &request, None);
    };
    attempt::stop(&worktree)?;
    ops::release::Leaving::of(&worktree, &binding, &request, None)?.without_the_branch(store)
}

/// The agent of a killed fleet goes on until its lease ends, even if a person has freed or cancelled its task since.
/// This ends such agents in the worktrees that `is_chosen`.
pub(super) fn stop_ownerless_agents(
    store: &Store,
    snapshot: &Snapshot,
    is_chosen: impl Fn(&Binding) -> bool,
) -> Result<()> {
    let Ok(plan) = snapshot.plan() else { return Ok(()) };
    let is_ownerless = |binding: &Binding| {
        let Some(task) = plan.graph.find(&binding.id.key()) else { return true };
        let state = TaskState::of(snapshot, task);
        let is_free = state.holder().is_none() && !state.is_submitted();
        state.claim.is_none_or(|claim| claim.epoch > binding.epoch || (claim.epoch == binding.epoch && is_free))
    };
    // A repository that has no clone here has no agents here.
    for clone in plan.graph.repositories.iter().filter_map(|name| store.settings.work(&plan.graph, name).ok()) {
        attempt::stop_all(&clone, |binding| is_chosen(binding) && is_ownerless(binding))?;
    }
    Ok(())
}
