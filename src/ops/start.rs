//! `start`: a claim, and a worktree that is bound to it.

mod anonymous;
mod branch;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::anonymous::Anonymous;
use crate::base::{Cause, Error, Oid, Result};
use crate::exec;
use crate::git::Repo;
use crate::local::{Binding, Receipt, WorktreeProgress};
use crate::model::claim::{self, Claim};
use crate::model::hold::{self, Holder, Update};
use crate::model::offer::{self, Wanted};
use crate::model::plan::policy::Hours;
use crate::model::plan::{Id, Key, Policy, TaskIx};
use crate::model::queue::{self};
use crate::model::record::{Availability, Epoch, HandoffEdit, Kind, Record, Worker};
use crate::model::state::Stage;
use crate::model::state::TaskState;
use crate::model::{Caller, Snapshot, Transaction};
use crate::ops;
use crate::ops::worktree::{self, worktree_in};
use crate::store::Store;
use crate::store::work::Work;
use crate::store::{View, Write};
use crate::workspace::commands::Watcher;
use crate::workspace::prepare::{CatchUp, Preparation};
use crate::workspace::{location, task};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Start {
    /// `None` takes the best task of `wanted`.
    pub name: Option<String>,
    pub run: Option<Id>,
    pub wanted: Wanted,
    pub takeover: Option<String>,
    pub hours: Option<Hours>,
    pub allow_stale_base: bool,
    /// Lease the task's exclusive resources in the same push, all or none.
    pub lease_resources: bool,
    /// For `setup`, unless the policy has a limit.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Started {
    pub id: Id,
    pub worker: Worker,
    pub epoch: Epoch,
    pub branch: String,
    pub worktree: PathBuf,
    pub target: String,
    pub run: Option<Id>,
    /// The branch already had work on it.
    pub resumed: bool,
    /// Files that are in conflict, in a merge of the target that was begun for the new owner to finish.
    pub conflicts: Vec<String>,
    /// The head that the last owner had submitted, which this takeover has voided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voided: Option<Oid>,
}

/// What the claim decided, and all that is needed to make the worktree.
#[derive(Serialize, Deserialize)]
struct Ticket {
    binding: Binding,
    repo: PathBuf,
    path: PathBuf,
    source: branch::BranchSource,
    voided: Option<Oid>,
}

#[derive(Serialize, Deserialize)]
enum Decided {
    Claimed(Box<Ticket>),
    /// Nothing is claimed: the branch is far behind and conflicts, which was queued as a finding.
    Stale {
        id: Id,
        reason: String,
    },
}

/// A caller with no worker's name gets one that is made up.
pub fn run(store: &Store, caller: &Caller, request: &Start, watcher: Watcher<'_>) -> Result<Started> {
    let request = &Start { run: caller.run(request.run.clone()), ..request.clone() };
    if let Some(worker) = caller.optional_worker() {
        return start_as(store, &worker, request, watcher);
    }
    let anonymous = Anonymous::begin(store, request.name.as_deref())?;
    let result = start_as(store, &anonymous.worker, request, watcher);
    let holds_nothing = |error: &Error| {
        error.kind != crate::base::Kind::Remote
            && store.receipts().all(&anonymous.worker).is_ok_and(|all| all.is_empty())
    };
    if result.as_ref().err().is_none_or(|error| error.kind == crate::base::Kind::Conflict || holds_nothing(error)) {
        anonymous.end();
    }
    result
}

fn start_as(store: &Store, worker: &Worker, request: &Start, watcher: Watcher<'_>) -> Result<Started> {
    // Read once: a receipt that appears later is that of a twin who won the race, and not ours to adopt.
    let is_asked = |receipt: &Receipt| {
        receipt.kind == Kind::Task && request.name.as_deref().is_none_or(|name| Key::of(name) == Key::of(&receipt.id))
    };
    let receipts: Vec<Receipt> = store.receipts().all(worker)?.into_iter().filter(is_asked).collect();
    let view = match (&request.run, &request.name) {
        (None, Some(name)) if !receipts.is_empty() => View::RunOf(Key::of(name)),
        (run, _) => run.clone().into(),
    };
    let (mut lost_races, mut policy) = (0, None);
    let committed = ops::commit(store, Write::new(("start", worker, request), view.clone()), |snapshot| {
        policy = Some(snapshot.policy.clone());
        let own = own_claim(store, snapshot, &receipts, request.name.is_some())?;
        let task = match (&own, &request.name) {
            (Some((task, _)), _) => *task,
            (None, Some(name)) => snapshot.plan()?.graph.resolve(name)?,
            (None, None) => best(snapshot, &request.wanted, lost_races)?,
        };
        lost_races += 1;
        decide_start(store, snapshot, task, worker, own.map(|(_, holder)| holder), request)
    })?;
    match committed.value {
        Decided::Claimed(ticket) => {
            let Binding { id, worker, epoch, .. } = &ticket.binding;
            let claim = format!("the claim on {id} by {worker} (epoch {epoch})");
            let policy = policy.map_or_else(|| store.read(&view).map(|snapshot| snapshot.policy), Ok);
            policy.and_then(|policy| prepare(store, *ticket, &policy, request.timeout, watcher)).map_err(|error| error.wrote(claim))
        }
        Decided::Stale { id, reason } => Err(Error::refused(format!("{id} was not started: {reason}"))
            .cause(Cause::StaleBranch)
            .wrote(format!("a finding on {id}"))
            .hint(format!("run `git delivery start {id}` again to resolve the conflict in its worktree, or pass --allow-stale-base"))),
    }
}

/// A claim that this clone made and still holds. Unless it is `named`, only one whose start did not finish.
fn own_claim(
    store: &Store,
    snapshot: &Snapshot,
    receipts: &[Receipt],
    named: bool,
) -> Result<Option<(TaskIx, Holder)>> {
    let graph = &snapshot.plan()?.graph;
    for holder in receipts.iter().cloned().map(Holder::from) {
        let Some((record, task)) = hold::fence(snapshot, &holder).ok().zip(graph.find(&Key::of(&holder.id))) else {
            continue;
        };
        let is_unfinished = || -> Result<bool> {
            let bound = worktree::of_claim(store, snapshot, &holder)?;
            let is_set_up = match bound {
                Some((worktree, _)) => WorktreeProgress::read(&worktree)?.set_up,
                None => false,
            };
            Ok(!is_set_up
                && TaskState::of(snapshot, task).stage_for_owner(false) == Stage::Building
                && crate::model::gate::check_same_run(snapshot, &record).is_ok())
        };
        if named || is_unfinished()? {
            return Ok(Some((task, holder)));
        }
    }
    Ok(None)
}

/// Everything that can refuse comes before the claim, so that a refused start leaves nothing held.
fn decide_start(
    store: &Store,
    snapshot: &Snapshot,
    task: TaskIx,
    worker: &Worker,
    own: Option<Holder>,
    request: &Start,
) -> Result<(Transaction, Decided)> {
    let (graph, id) = (&snapshot.plan()?.graph, snapshot.id(task));
    let mut transaction = match &own {
        Some(holder) => hold::update(snapshot, holder, &Update { hours: request.hours, ..Update::default() })?,
        None => {
            let resources = graph.exclusive_resources(task).filter(|_| request.lease_resources);
            let claim = Claim {
                names: [id].into_iter().chain(resources).map(Id::to_string).collect(),
                task: Some(id.to_string()),
                takeover: request.takeover.clone(),
                hours: request.hours,
                include_backlog: request.wanted.include_backlog,
                ..Claim::new(id.as_str(), worker)
            };
            claim::claim(snapshot, &claim)?
        }
    };
    let record = &mut transaction.records[0].record;
    crate::model::gate::check_same_run(snapshot, record)?;
    crate::model::gate::check_target(snapshot, task)?;
    let ticket = Ticket::new(store, snapshot, task, record, request.allow_stale_base)?;
    if let Some((finding, reason)) = ticket.source.new_conflict(snapshot, task, worker)? {
        return Ok((finding, Decided::Stale { id: id.clone(), reason }));
    }
    let before = record.handoff.clone();
    record.handoff.base = ticket.source.base;
    record.handoff.apply(&HandoffEdit {
        worktree: Some(crate::hygiene::without_home(&ticket.path.display().to_string())),
        host: Some(exec::hostname()),
        ..HandoffEdit::default()
    });
    if own.is_some() && before == record.handoff && snapshot.availability(snapshot.claim_of(task)) == Availability::Live
    {
        transaction = Transaction::default();
    }
    Ok((transaction, Decided::Claimed(Box::new(ticket))))
}

/// Makes the worktree of the claim in `record` again, without a write. A new claim would void its submission.
pub fn remake_worktree(
    store: &Store,
    snapshot: &Snapshot,
    task: TaskIx,
    record: &Record,
    timeout: Option<Duration>,
    watcher: Watcher<'_>,
) -> Result<Started> {
    prepare(store, Ticket::new(store, snapshot, task, record, true)?, &snapshot.policy, timeout, watcher)
}

impl Ticket {
    fn new(store: &Store, snapshot: &Snapshot, task: TaskIx, record: &Record, may_be_stale: bool) -> Result<Self> {
        let id = snapshot.id(task);
        let work = Work::of(store, snapshot, task)?;
        let branch = work.branch_of(snapshot, task)?;
        let holder = Holder::from(record);
        let bound = worktree_in(store, work.repo(), &holder)?;
        // Merging the target in would replace a head that this epoch has submitted.
        let has_submitted = record.submitted.as_ref().is_some_and(|submitted| submitted.epoch == record.epoch);
        let may_be_stale = may_be_stale || bound.is_some() || has_submitted;
        let source = branch::BranchSource::find(snapshot, task, &work, &branch, may_be_stale)?;
        let path = match &bound {
            Some((worktree, _)) => worktree.require_workdir()?.to_owned(),
            None => location::of_task(work.repo(), &id.key(), record.epoch)?,
        };
        let settings = &store.settings;
        let binding = Binding {
            id: id.clone(),
            worker: holder.worker,
            epoch: record.epoch,
            branch,
            run: record.handoff.run.clone(),
            plan: work.separate.is_some().then(|| settings.plan.primary().to_owned()),
            started_from: settings.here.workdir().unwrap_or(settings.here.git_dir()).to_owned(),
        };
        Ok(Self { binding, repo: work.repo().primary().to_owned(), path, source, voided: record.voided_head() })
    }
}

/// Each step is skipped if an earlier start got past it.
fn prepare(
    store: &Store,
    ticket: Ticket,
    policy: &Policy,
    timeout: Option<Duration>,
    watcher: Watcher<'_>,
) -> Result<Started> {
    let Ticket { binding, repo, path, source, voided } = ticket;
    let start = source.start;
    let worktree = task::open_or_add(store, &Repo::open(&repo)?, &path, &binding, &start)?;
    let will_conflict = !source.conflicts.is_empty();
    let catch_up = CatchUp { target: &start.target, tip: start.target_tip, behind: source.behind, will_conflict };
    let catch_up = source.must_sync.then_some(catch_up);
    let conflicts =
        Preparation { store, worktree: &worktree, binding: &binding, policy, catch_up, timeout }.run(watcher)?;
    let Binding { id, worker, epoch, branch, run, .. } = binding;
    Ok(Started {
        id,
        worker,
        epoch,
        branch,
        worktree: path,
        resumed: start.has_work,
        target: start.target,
        run,
        conflicts,
        voided,
    })
}

fn best(snapshot: &Snapshot, wanted: &Wanted, lost_races: u32) -> Result<TaskIx> {
    let candidates = offer::offer(snapshot, wanted)?;
    let chosen = candidates.get(queue::spread(candidates.len().max(1), lost_races, fastrand::u64(..)));
    chosen.map(|state| state.task).ok_or_else(|| {
        Error::refused("no task is ready to start").hint("see what the others wait for with `git delivery status`")
    })
}
