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
use crate::store::Store;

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

/// Lets go of what killed fleets of this clone still hold in runs that are over. No fleet will resume those runs, so the
/// tasks would be shut until their leases ran out. `turn` is as for [`Fleets::stopped`].
pub(super) fn release_claims_of_ended_runs(
    store: &Store,
    snapshot: &Snapshot,
    turn: &Lock,
    mut tell: impl FnMut(Event),
) -> Result<()> {
    if snapshot.plan().is_err() {
        return Ok(());
    }
    for stopped in Fleets(&store.settings.plan).stopped(turn)? {
        if snapshot.runs.iter().any(|run| run.name.key() == stopped.run && run.state != RunState::Aborted) {
            continue;
        }
        let is_its = |worker: &Worker| worker.is_in_fleet(&stopped.name);
        let claims = snapshot.records.iter().filter_map(Observed::summary);
        let left = claims.filter(|claim| claim.item.kind == Kind::Task && claim.state == State::Claimed);
        for holder in left.filter(|claim| is_its(&claim.claimant)).map(Holder::from) {
            let release = || {
                if let Some((worktree, _)) = ops::worktree::of_claim(store, snapshot, &holder)? {
                    attempt::stop(&worktree)?;
                }
                ops::release::release_or_block(store, &holder, &Update::releasing("its run is over"), None)
            };
            if let Err(error) = release() {
                tell(Event::Warning { message: error.message });
            }
        }
        let merger = resources::merge_worker(&stopped.name);
        ops::leases::release(store, &resources::held_by(snapshot, |worker| is_its(worker) || *worker == merger))?;
    }
    // They say that uncommitted work stays where it is, but the task's next worktree takes it in.
    store.take_warnings();
    Ok(())
}
