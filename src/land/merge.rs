//! Drives a train: takes each step that [`Train::next`] names, until every task has its outcome.

use std::collections::BTreeMap;
use std::time::Duration;

use super::forge::merge::{ForgeStep, merge_on_forge};
use super::repository::{Memo, WorkRepository};
use super::settle::{settle_merge, withdraw_merge};
use super::tidy::after_landing;
use super::verify::{Round, Verifier};
use super::{branch, experience, preflight, turn};
use crate::base::{Cause, Error, Result};
use crate::exec::Progress;
use crate::exec::{self, Watcher};
use crate::model::plan::Id;
use crate::model::train::{FailedCheck, Outcome, Passenger, Publication, Step, Train};
use crate::model::{Caller, Snapshot, Transaction, resources, state};
use crate::store::work::Work;
use crate::store::{FirstLook, Store, View, Write};
use crate::workspace::output;

#[derive(Clone, Debug)]
pub struct MergeRequest {
    /// Tasks of one target, in the order in which they should land.
    pub tasks: Vec<Passenger>,
    /// The run that the tasks must be in. Without one they merge wherever the first was claimed for.
    pub run: Option<Id>,
    /// The time limit of `setup` and `verify` if the policy has none.
    pub timeout: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct TrainReport {
    /// One for each task of the request, and for each that was taken along and merged or sent back.
    pub outcomes: Vec<(Id, Outcome)>,
    /// The checks that failed, and then passed on the same code.
    pub flaky: Vec<FailedCheck>,
    /// Why some tasks are [`Outcome::Left`].
    pub stop: Option<Stop>,
    /// The target moved during a verification, so the claims ask the next train to take along what did not land.
    pub is_left_waiting: bool,
}

#[derive(Clone, Debug)]
pub enum Stop {
    /// The target fails its own check, and no task mends it. Nobody was blamed.
    RedTarget {
        target: String,
        /// Set if the target is a run's base.
        run: Option<Id>,
        failure: FailedCheck,
    },
    /// The watcher or a signal ended a wait or a check.
    Interrupted(Error),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    pub fn into_error(self) -> Error {
        match self {
            Self::Interrupted(error) | Self::Failed(error) => error,
            Self::RedTarget { target, run, failure } => {
                let cure = match run {
                    Some(run) => format!("mend the default branch and run `git delivery run sync {run}`"),
                    None => format!("mend {target}"),
                };
                Error::refused(format!("{target} itself is red, so no task is to blame: {}", failure.summary))
                    .hint(format!("its output is in {}; {cure}, or merge a task that mends it", failure.log.display()))
            }
        }
    }
}

impl TrainReport {
    /// The outcome of a request for one task, with every way of not landing or waiting as an error.
    pub fn outcome_of(&self, task: &Id) -> Result<&Outcome> {
        let found = self.outcomes.iter().find(|(id, _)| id.key() == task.key());
        let (id, outcome) = found.expect("each task of the request has an outcome");
        match (outcome, &self.stop) {
            (Outcome::Left, Some(stop)) => Err(stop.clone().into_error()),
            _ => outcome.refusal(id).map_or(Ok(outcome), Err),
        }
    }
}

/// Lands the tasks of `request`, and tells `on_outcome` of each as soon as it is known.
///
/// Running it again finishes whatever part of a merge is left, and succeeds if none is.
pub fn merge(
    store: &Store,
    caller: &Caller,
    request: &MergeRequest,
    watcher: Watcher<'_>,
    on_outcome: &mut dyn FnMut(&Id, &Outcome),
) -> Result<TrainReport> {
    caller.refuse_agent("merge")?;
    let Some(first) = request.tasks.first() else { return Ok(TrainReport::default()) };
    let _turn = turn::wait(store, &caller.name(), Some(&first.id), watcher)?;
    store.follow(request.tasks.iter().map(|passenger| passenger.id.key()));
    let snapshot = store.read(&request.run.clone().map_or_else(|| View::RunOf(first.id.key()), View::Run))?;
    let graph = &snapshot.plan()?.graph;
    let repository = graph.repo(graph.resolve(first.id.as_str())?).clone();
    let mut passengers = request.tasks.clone();
    for passenger in &mut passengers {
        if let Some(task) = graph.find(&passenger.id.key()) {
            passenger.id = graph[task].id.clone();
        }
    }
    let verifier = Verifier::new(store, caller.name(), request.timeout);
    let mut train = Train::new(caller.clone(), passengers, experience::load(store), verifier.slots());
    train.take_along(&snapshot, &repository)?;

    let mut driver = Driver {
        store,
        caller,
        view: snapshot.run.as_ref().map(|run| run.name.clone()).into(),
        repository,
        verifier,
        train,
        memo: Memo::default(),
        outcomes: Vec::new(),
        on_outcome,
    };
    let stop = driver.run(snapshot, watcher).err();
    if driver.train.has_leases() {
        release_leases(store, caller);
    }
    let left = driver.train.line().iter().map(|passenger| (passenger.id.clone(), Outcome::Left));
    driver.conclude(left.collect());
    if matches!(driver.view, View::Default) {
        let merged = driver.outcomes.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Merged(_)));
        let merged: Vec<&str> = merged.map(|(id, _)| id.as_str()).collect();
        after_landing(store, &merged);
    }
    let is_left_waiting = driver.train.has_lost_a_race();
    Ok(TrainReport { flaky: driver.train.flaky().to_vec(), outcomes: driver.outcomes, stop, is_left_waiting })
}

/// The train has ended whatever comes of this, and the merger's next one releases what is left.
fn release_leases(store: &Store, merger: &Caller) {
    let released = store.commit(Write::new(exec::nonce(), View::Default), |snapshot| {
        Ok((resources::release(snapshot, &resources::held_for_checks(snapshot, merger)), ()))
    });
    if let Err(error) = released {
        store.warn(format!("the resources of this merge stay leased until your next one: {}", error.message));
    }
}

/// All that is approved, in the order of approval, as one request for each target.
pub fn queue(store: &Store, run: Option<Id>) -> Result<Vec<MergeRequest>> {
    let snapshot = store.read(&run.into())?;
    let graph = &snapshot.plan()?.graph;
    let mut by_target: BTreeMap<(Option<Id>, u32), Vec<Passenger>> = BTreeMap::new();
    for task in state::approved(&snapshot)?.iter().map(|approved| approved.task) {
        let run = snapshot.record_of(task).and_then(|record| record.handoff.run);
        let passenger = Passenger::new(graph[task].id.clone());
        by_target.entry((run, graph[task].repo)).or_default().push(passenger);
    }
    Ok(by_target.into_iter().map(|((run, _), tasks)| MergeRequest { tasks, run, timeout: None }).collect())
}

struct Driver<'a> {
    store: &'a Store,
    caller: &'a Caller,
    view: View,
    repository: Id,
    verifier: Verifier,
    train: Train,
    memo: Memo,
    outcomes: Vec<(Id, Outcome)>,
    on_outcome: &'a mut dyn FnMut(&Id, &Outcome),
}

/// A step, with what it was decided on.
struct DecidedStep<'a> {
    step: Step,
    snapshot: Snapshot,
    work: Work<'a>,
}

impl<'a> Driver<'a> {
    fn run(&mut self, first: Snapshot, watcher: Watcher<'_>) -> Result<(), Stop> {
        let mut start = FirstLook::from(first);
        while !self.train.line().is_empty() {
            watcher(Progress::Tick).map_err(Stop::Interrupted)?;
            let Some(DecidedStep { step, snapshot, work }) = self.look(std::mem::take(&mut start))? else { continue };
            match step {
                Step::Publish(publication) => {
                    branch::delete_spent(self.store, &work, &snapshot, &publication.deletions);
                    self.conclude(publication.outcomes);
                }
                Step::Verify(probes) => {
                    let results = match self.verifier.run(&work, &snapshot.policy, &probes, watcher)? {
                        Round::Finished(results) => results,
                        Round::Unchecked { tasks, error } => {
                            let outcome = self.train.isolate(&tasks, error)?;
                            self.conclude(outcome.into_iter().collect());
                            continue;
                        }
                        Round::Interrupted(error) => return Err(Stop::Interrupted(error)),
                    };
                    for (code, failure) in results {
                        self.train.checked(code, failure);
                    }
                    experience::save(self.store, self.train.experience());
                }
                Step::Settle(id) => self.settle(&id)?,
                Step::AskForge(passenger) => self.ask_forge(&passenger)?,
                Step::RedTarget(failure) => {
                    let run = snapshot.run.map(|run| run.name);
                    return Err(Stop::RedTarget { target: work.target, run, failure });
                }
                Step::Done => break,
            }
        }
        Ok(())
    }

    /// Asks the train for its next step, and commits that if it is a write. `None` if it must be asked again.
    fn look(&mut self, start: FirstLook) -> Result<Option<DecidedStep<'a>>> {
        let store = self.store;
        let mut last: Option<DecidedStep<'a>> = None;
        // Any later train of this clone finishes a push that ended with no answer. The nonce tells ours from such a one.
        let nonce = exec::nonce();
        let write = Write::new(("merge", &self.repository), self.view.clone()).starting(start);
        let committed = store.commit(write, |snapshot| {
            let work = Work::in_repository(store, snapshot, &self.repository)?;
            // The store drops deletions from a push that the host has turned down, so none may be counted on then.
            let is_repeat = last.take().is_some_and(|last| is_unchanged(&last, snapshot));
            let mut step = self.next_step(snapshot, &work, !is_repeat)?;
            let transaction = match &mut step {
                Step::Publish(publication) => std::mem::take(&mut publication.transaction),
                _ => Transaction::default(),
            };
            last = Some(DecidedStep { step, snapshot: snapshot.clone(), work });
            Ok((transaction, nonce.clone()))
        });
        match (committed, last) {
            (Ok(committed), last) => Ok(last.filter(|_| committed.value == nonce)),
            (Err(error), Some(DecidedStep { step: Step::Publish(Publication { tasks, .. }), .. }))
                if !tasks.is_empty() =>
            {
                self.rejected(&tasks, error).map(|()| None)
            }
            (Err(error), _) => Err(error),
        }
    }

    fn next_step(&mut self, snapshot: &Snapshot, work: &Work<'_>, may_delete: bool) -> Result<Step> {
        let graph = &snapshot.plan()?.graph;
        let tasks: Vec<_> = self.train.line().iter().filter_map(|passenger| graph.find(&passenger.id.key())).collect();
        let repository = WorkRepository::fetch(self.store, snapshot, work, &self.memo, &tasks)?.deleting(may_delete);
        let mut step = self.train.next(snapshot, &repository.target(), &repository)?;
        if let Step::Publish(Publication { new_tip: Some(tip), transaction, .. }) = &mut step {
            preflight::follow_fork(snapshot, work, *tip, transaction)?;
        }
        Ok(step)
    }

    fn rejected(&mut self, tasks: &[Id], error: Error) -> Result<()> {
        let outcome = self.train.rejected(tasks, error)?;
        self.conclude(outcome.into_iter().collect());
        Ok(())
    }

    fn settle(&mut self, id: &Id) -> Result<()> {
        match settle_merge(self.store, &id.key()) {
            Ok(outcomes) => self.conclude(outcomes),
            Err(error) if error.is(&Cause::ContentRejected) => {
                // A decision stands if it can, since the host may relent. It must not hold up the tasks behind it.
                let is_alone = self.train.line().len() == 1;
                let tasks = if is_alone { vec![id.clone()] } else { withdraw_merge(self.store, &id.key())? };
                if !tasks.is_empty() {
                    self.rejected(&tasks, error)?;
                }
            }
            Err(error) if error.is_refusal() => self.conclude(vec![(id.clone(), Outcome::Dropped(error))]),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn ask_forge(&mut self, passenger: &Passenger) -> Result<()> {
        let outcome = match merge_on_forge(self.store, self.caller, passenger) {
            Ok(ForgeStep::Clear(head)) => {
                self.train.cleared_on_forge(head);
                return Ok(());
            }
            Ok(ForgeStep::Again) => return Ok(()),
            Ok(ForgeStep::Over(outcome)) => outcome,
            Err(error) if error.is_refusal() => Outcome::Dropped(error),
            Err(error) => return Err(error),
        };
        self.conclude(vec![(passenger.id.clone(), outcome)]);
        Ok(())
    }

    fn conclude(&mut self, outcomes: Vec<(Id, Outcome)>) {
        self.train.published(&outcomes);
        if !outcomes.is_empty() {
            experience::save(self.store, self.train.experience());
        }
        for (id, outcome) in outcomes {
            if let Outcome::SentBack(fault) = &outcome
                && let Some(log) = &fault.log
                && let Err(error) = output::withhold(&self.verifier.logs_of(&id), fault.head, log)
            {
                self.store.warn(error.message);
            }
            // Why another merger's task did not ride is that merger's to find out.
            if self.train.is_taken_along(&id) && !matches!(outcome, Outcome::Merged(_) | Outcome::SentBack(_)) {
                continue;
            }
            (self.on_outcome)(&id, &outcome);
            self.outcomes.push((id, outcome));
        }
    }
}

/// Whether nothing that the last step would have written has moved.
fn is_unchanged(last: &DecidedStep<'_>, snapshot: &Snapshot) -> bool {
    let journal_tip = |snapshot: &Snapshot| snapshot.journal().ok().and_then(|journal| journal.tip);
    let target_tip = |snapshot: &Snapshot| snapshot.heads.get(snapshot.ledger_branch());
    journal_tip(&last.snapshot) == journal_tip(snapshot) && target_tip(&last.snapshot) == target_tip(snapshot)
}
