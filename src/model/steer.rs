//! A person's say over a task, whoever holds it: `answer`, `retry` and `cancel`.
//!
//! Each changes the task's record, which fences whoever works on it, and raises the revision in its journal entry, which
//! tells a fleet to stop its agent and look at the task anew.

use serde::Serialize;

use super::forge::pull;
use super::instruct::Steer;
pub use super::instruct::{check_unsteered, revision};
use super::journal::fix::Fixes;

use super::plan::TaskIx;
use super::plan::ledger::Status;
use super::record::{Handoff, Kind, Record, State, Worker, spare_task_branch};
use super::state::{Stage, TaskState};
use super::{BranchWrite, NewCommit, Snapshot, Transaction, close, reopen};
use crate::base::{Error, Result, Span, text};

#[derive(Clone, Debug, Serialize)]
pub struct Retry {
    pub by: Worker,
    pub note: Option<String>,
    /// Begin again from the target, and not from the work so far.
    pub fresh: bool,
}

/// Records `words` for every later prompt, and frees the task if it waits for a person.
pub fn answer(snapshot: &Snapshot, task: TaskIx, by: &Worker, words: &str) -> Result<Transaction> {
    let state = TaskState::of(snapshot, task);
    check_is_open(&state, "answered")?;
    let subject = format!("{by} answers {}: {}", state.id(), text::fold(words));
    let mut transaction = Transaction::default();
    Steer { by, words: Some(words), interrupts: true }.record(snapshot, task, subject.clone(), &mut transaction)?;
    let Some(mut record) = state.record().filter(|record| !matches!(record.state, State::Delivered | State::Complete))
    else {
        return Ok(transaction);
    };
    // A head that was submitted was made without these words, so it goes back to a builder and a reviewer.
    if record.parked.is_some() || (state.stage == Stage::Blocked && state.holder().is_none()) {
        reopen::free(snapshot, &mut record, by, "answered", false);
    } else {
        if record.state == State::Blocked {
            record.state = State::Claimed;
        }
        record.handoff.blocker = None;
        reopen::withdraw_head(&mut record);
    }
    reopen::clear_review(snapshot, state.id(), by, &mut transaction)?;
    transaction.record(snapshot, record, subject);
    Ok(transaction)
}

/// Turns out the holder, if there is one, and frees the task. A head that nothing speaks against is reviewed again.
pub fn retry(snapshot: &Snapshot, task: TaskIx, request: &Retry) -> Result<Transaction> {
    let Retry { by, note, fresh } = request;
    let state = TaskState::of(snapshot, task);
    let id = state.id();
    check_is_open(&state, "retried")?;
    let mut record = state.record().ok_or_else(|| {
        Error::refused(format!("nobody has started {id}, so there is nothing to retry"))
            .hint(format!("see `git delivery show {id}`"))
    })?;
    let manner = if *fresh { " from nothing" } else { "" };
    let remark = note.as_ref().map(|note| format!(": {}", text::fold(note))).unwrap_or_default();
    let subject = format!("{by} retries {id}{manner}{remark}");

    let mut transaction = Transaction::default();
    Steer { by, words: note.as_deref(), interrupts: true }.record(snapshot, task, subject.clone(), &mut transaction)?;
    reopen::clear_review(snapshot, id, by, &mut transaction)?;
    let keeps_head = !fresh && state.has_unopposed_head();
    if *fresh {
        forget_work(snapshot, task, &mut record);
        if let Some(journal) = transaction.journal.as_mut().filter(|_| !state.fixes.is_empty()) {
            journal.remove::<Fixes>(id.key().as_str());
        }
        if snapshot.pull_of(task)?.is_some() {
            pull::forget(snapshot, id, "the task begins again on a new branch", &mut transaction)?;
        }
    }
    reopen::free(snapshot, &mut record, by, "retried", keeps_head);
    transaction.record(snapshot, record, subject);
    Ok(transaction)
}

/// Leaves the next builder a branch of a new name, so that no clone's copy of the old one is taken for work to resume.
fn forget_work(snapshot: &Snapshot, task: TaskIx, record: &mut Record) {
    let branch = spare_task_branch(&snapshot.policy, &snapshot.id(task).key(), record.epoch);
    let Handoff { repository, merges, run, attempts, usage, follow_ups, other, .. } =
        std::mem::take(&mut record.handoff);
    let branch = Some(branch);
    record.handoff =
        Handoff { repository, branch, merges, run, attempts, usage, follow_ups, other, ..Handoff::default() };
}

/// Closes all of `tasks` as superseded, in one commit. A new epoch shuts out any holder.
pub fn cancel(snapshot: &Snapshot, tasks: &[TaskIx], by: &Worker, reason: Option<&str>) -> Result<Transaction> {
    let mut transaction = Transaction::default();
    let mut commit = NewCommit { message: String::new(), files: Default::default() };
    for &task in tasks {
        let state = TaskState::of(snapshot, task);
        let id = state.id();
        check_is_open(&state, "cancelled")?;
        let mut record = Record::claim(state.record(), Kind::Task, id.to_string(), by.clone(), snapshot.now, Span(0));
        record.parked = None;
        record.handoff.question = None;
        let evidence = reason.unwrap_or("Cancelled.");
        let subject = format!("{by} cancels {id}: {}", text::fold(reason.unwrap_or("no reason is given")));
        Steer { by, words: None, interrupts: true }.record(snapshot, task, subject, &mut transaction)?;
        commit
            .files
            .extend(close::finish(snapshot, task, record, Status::Superseded, evidence, &mut transaction)?.files);
    }
    super::run::keep_usage_of(snapshot, tasks, &mut transaction)?;
    if !tasks.is_empty() {
        commit.message = format!("Cancel {}", text::list(tasks.iter().map(|&task| snapshot.id(task))));
        let branch = snapshot.ledger_branch();
        transaction.branches.push(BranchWrite::appending(branch, snapshot.heads.get(branch), commit));
    }
    Ok(transaction)
}

/// The unfinished tasks that have an edge to `task`.
pub fn dependents(snapshot: &Snapshot, task: TaskIx) -> Result<Vec<TaskState<'_>>> {
    let graph = &snapshot.plan()?.graph;
    let waiting = graph.indexes().filter(|&other| graph.edges(other).any(|edge| edge.task == task));
    let states = waiting.map(|other| TaskState::of(snapshot, other));
    Ok(states.filter(|state| !state.stage.is_finished() || state.stage == Stage::Delivered).collect())
}

/// Refuses a task that has no work left to steer.
fn check_is_open(state: &TaskState<'_>, verb: &str) -> Result<()> {
    match state.stage {
        Stage::Merged | Stage::Delivered | Stage::Done => {
            Err(Error::refused(format!("{}, so it cannot be {verb}", state.reason()))
                .hint(format!("take its work out first with `git delivery revert {}`", state.id())))
        }
        Stage::Cancelled | Stage::Accepted | Stage::OutOfScope | Stage::Unrecorded | Stage::Invalid => {
            let command = state.command().unwrap_or_else(|| format!("git delivery show {}", state.id()));
            Err(Error::refused(format!("{}, so it cannot be {verb}", state.reason())).hint(format!("run `{command}`")))
        }
        _ => Ok(()),
    }
}

/// What an edit of the plan means for a task that somebody has begun, if it means anything. `changes_request` is set
/// where the edit changes what the task asks for.
pub fn effect_of_edit(state: &TaskState<'_>, changes_request: bool) -> Option<String> {
    let id = state.id();
    let tell = format!("`git delivery answer {id} TEXT`");
    Some(match state.stage {
        Stage::Building | Stage::ChangesRequested if state.holder().is_some() && changes_request => format!(
            "{id} is being built from its old text, and its reviewer will get the new one; to tell its builder now, run {tell}"
        ),
        Stage::Building | Stage::ChangesRequested if state.holder().is_some() => {
            format!(
                "{id} is being built, and that goes on; to stop it and start it again, run `git delivery retry {id}`"
            )
        }
        Stage::InReview if changes_request => {
            format!("{id} was built from its old text, and waits for its review; to have it built again, run {tell}")
        }
        Stage::Approved if changes_request => {
            format!("{id} was approved for its old text, so it needs a new review; to have it built again, run {tell}")
        }
        Stage::Approved => format!("{id} is approved, and stays so: the edit does not change what it asks for"),
        Stage::Merged | Stage::Delivered | Stage::Done if changes_request => {
            format!("{id} is merged already, so nothing builds this change; add a task for it with `git delivery add`")
        }
        _ => return None,
    })
}

/// What a new child means for a parent that somebody has begun.
pub fn effect_on_parent(parent: &TaskState<'_>, child: &str) -> Option<String> {
    let is_begun = matches!(parent.stage, Stage::InReview | Stage::Approved) || parent.holder().is_some();
    let (id, stage) = (parent.id(), parent.stage);
    is_begun.then(|| {
        format!(
            "{id} is {stage}, and goes on without {child}; once merged it is only delivered, until {child} is complete"
        )
    })
}
