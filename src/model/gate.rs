//! Whether something may reach a target branch: a merge, a merge that is resumed, a `close` or a promotion.

use std::path::Path;

use serde::Serialize;

use super::holder::restore_branch_command;
use super::revert::{is_landed, landed_dependents, target_of};
use super::review::{self, Judgement};
use crate::base::{Error, Oid, Result, text};
use crate::model::journal::fix::{Cause, Fix, FixState};
use crate::model::journal::review::{Basis, Review, Verdict};
use crate::model::journal::run::Run;
use crate::model::plan::{Id, POLICY_PATH, PROMPTS_DIR, TaskIx};
use crate::model::record::{Availability, Item, Merge, Record, State, Worker};
use crate::model::state::{Stage, TaskState};
use crate::model::{Caller, Snapshot, hold};

/// A head that may land.
#[derive(Clone, Debug)]
pub struct Cleared {
    pub task: TaskIx,
    pub record: Record,
    pub head: Oid,
    /// The task has more branches to come, so the ledger is left alone.
    pub keep_open: bool,
    /// For the journal and the ledger.
    pub approval: String,
    /// Who approved the head, if that was an independent review.
    pub reviewer: Option<Worker>,
}

fn misspelling(snapshot: &Snapshot) -> Option<Error> {
    let message = snapshot.policy.misspelt_reservation(&snapshot.plan().ok()?.graph)?;
    Some(Error::refused(message).hint("correct it in .delivery/policy.json"))
}

/// The checks that every merge into `repository` passes, a run's promotion included.
pub fn check_merger(snapshot: &Snapshot, repository: &Id, merger: &Caller) -> Result<()> {
    merger.refuse_agent("merge")?;
    if !merger.is_person() && snapshot.is_left_to_people(repository) {
        return Err(misspelling(snapshot).unwrap_or_else(|| {
            Error::refused(format!("the policy reserves merges in {repository} for people"))
                .hint("leave it approved; a person runs `git delivery merge`")
        }));
    }
    check_role(snapshot, repository, &merger.name())
}

/// Refuses while somebody else holds the repository's integration role.
pub fn check_role(snapshot: &Snapshot, repository: &Id, worker: &Worker) -> Result<()> {
    let role = snapshot.records.get(&Item::role(repository));
    match (role, snapshot.availability(role)) {
        (Some(role), Availability::Live) if role.summary().is_some_and(|role| role.claimant != *worker) => {
            Err(snapshot.unavailable(role).hint("leave the merge to the holder of that role"))
        }
        (Some(role), Availability::Invalid) => Err(snapshot.unavailable(role)),
        _ => Ok(()),
    }
}

/// Whether work may start or merge in this view at all.
pub fn check_target(snapshot: &Snapshot, task: TaskIx) -> Result<()> {
    snapshot.check_may_begin().and(snapshot.check_in_scope(task))
}

/// Refuses a claim that was made for another target than this view's.
pub fn check_same_run(snapshot: &Snapshot, record: &Record) -> Result<()> {
    let (id, view) = (&record.id, snapshot.run.as_ref().map(|run| &run.name));
    let message = match (&record.handoff.run, view) {
        (claimed, view) if claimed.as_ref() == view => return Ok(()),
        (Some(run), None) => format!("{id} was claimed in the run {run}, which is over"),
        (Some(run), Some(view)) => format!("{id} was claimed in the run {run}, not in {view}"),
        (None, _) => format!("{id} was claimed outside the run"),
    };
    Err(Error::refused(message)
        .hint(format!("to change its target, release it and run `git delivery start {id}` again")))
}

/// Every gate that needs no git. `tip` is that of the task's branch, and `unrecorded` an approval that comes with the merge.
pub fn merge(
    snapshot: &Snapshot,
    task: TaskIx,
    merger: &Caller,
    tip: Option<Oid>,
    unrecorded: Option<&Judgement>,
) -> Result<Cleared> {
    let (plan, id) = (snapshot.plan()?, snapshot.id(task));
    let (record, head) = review::under_review(snapshot, task)?;
    check_same_run(snapshot, &record)?;
    check_target(snapshot, task)?;
    check_merger(snapshot, plan.graph.repo(task), merger)?;
    let state = TaskState::of(snapshot, task);
    if !state.has_work() || !(state.is_follow_up() || plan.may_start(task)) {
        return Err(state.refusal_by_plan());
    }
    let recorded = check_unopposed(snapshot, task, tip)?;
    if let Some(pull) = snapshot.pull_of(task)? {
        crate::model::forge::check_order(&pull, head, Verdict::Approved)?;
    }
    let latest = match unrecorded {
        Some(judgement) => Some(review::judge(snapshot, task, &record, judgement)?),
        None => None,
    };
    let verdict = latest.iter().chain(&recorded).find(|review| review.is_current(snapshot.asked(task), head));
    let basis = snapshot.approval(task, &record, head, verdict);
    let reviewer = verdict.filter(|_| basis == Some(Basis::Independent)).map(|review| review.reviewer.clone());
    let approval = match (basis, verdict) {
        (Some(_), Some(review)) => review::describe(review),
        (Some(_), None) => format!("{} approves {id} at {} as a self-review", record.claimant, head.short()),
        (None, _) => return Err(not_approved(snapshot, task, head, recorded.as_ref())),
    };
    Ok(Cleared { task, record, head, keep_open: false, approval, reviewer })
}

/// The gate for a merge that its claim calls done and its target lacks. `tip` is that of the task's branch.
///
/// Either a push landed by half, or a person has reset the target. Only the first may be finished unasked.
pub fn resume(
    snapshot: &Snapshot,
    task: TaskIx,
    merger: &Caller,
    record: Record,
    merge: &Merge,
    tip: Option<Oid>,
) -> Result<Cleared> {
    check_same_run(snapshot, &record)?;
    check_target(snapshot, task)?;
    check_merger(snapshot, snapshot.plan()?.graph.repo(task), merger)?;
    if !merger.is_person() && !merge.is_unfinished(tip) {
        let id = &record.id;
        return Err(Error::refused(format!("{id} was merged, and {} no longer has it", merge.target)).hint(format!(
            "a person lands it again with `git delivery merge {id}`, or has it done anew with `git delivery reopen {id} --reason TEXT`"
        )));
    }
    let (approval, reviewer) = ("decided earlier".to_owned(), merge.reviewer.clone());
    Ok(Cleared { task, record, head: merge.head, keep_open: merge.keep_open, approval, reviewer })
}

/// The gate for a task that ends with no merge. `reviewer` has agreed that it needs no change.
pub fn close(
    snapshot: &Snapshot,
    task: TaskIx,
    caller: &Caller,
    supersede: bool,
    reviewer: Option<&Worker>,
) -> Result<()> {
    caller.refuse_agent("close")?;
    let id = snapshot.id(task);
    // Dropping a task is an edit of the plan, which a person makes on the default branch whatever runs there are.
    if !(supersede && caller.is_person()) {
        check_target(snapshot, task)?;
    }
    check_merger(snapshot, snapshot.plan()?.graph.repo(task), caller)
        .map_err(|error| error.hint(format!("leave `git delivery close {id}` to whoever merges there")))?;
    let is_reviewed = caller.is_person() || reviewer.is_some_and(|reviewer| *reviewer != caller.name());
    if !is_reviewed && !snapshot.policy.review.allow_self {
        return Err(Error::refused(format!(
            "nobody else has agreed to close {id}, and the policy allows no self-review"
        ))
        .hint(format!("release it with a note that says why; a person then runs `git delivery close {id}`")));
    }
    let state = TaskState::of(snapshot, task);
    let how = match state.run() {
        _ if !supersede => return Ok(()),
        Some(run) if state.stage == Stage::Merged => format!("in the run {}", run.name),
        _ if state.is_follow_up() => "as delivered".to_owned(),
        _ => return Ok(()),
    };
    // Its code would stay on the target, with nothing left to say so.
    Err(Error::refused(format!("{id} is already merged {how}, so it cannot be cancelled"))
        .hint(format!("take its work out first with `git delivery revert {id}`")))
}

/// The gate for taking tasks out of this view's target. Returns those of `named` that are not reverted already.
pub fn revert(snapshot: &Snapshot, named: &[TaskIx], caller: &Caller) -> Result<Vec<TaskIx>> {
    caller.person("revert")?;
    let graph = &snapshot.plan()?.graph;
    snapshot.check_run_is_open()?;
    let mut tasks = Vec::new();
    for &task in named {
        let state = TaskState::of(snapshot, task);
        check_merger(snapshot, graph.repo(task), caller)?;
        let is_reverted =
            state.stage == Stage::Parked && state.record().is_some_and(|record| !record.reverts.is_empty());
        let refusal = if matches!(state.stage, Stage::Merging | Stage::Invalid) {
            format!("{}, so it cannot be reverted yet", state.reason())
        } else if is_landed(snapshot, task) {
            tasks.push(task);
            continue;
        } else if is_reverted {
            continue;
        } else {
            format!("{}, so there is nothing to revert", state.reason())
        };
        return Err(Error::refused(refusal).hint(format!("see `git delivery show {}`", state.id())));
    }
    let dependents = landed_dependents(snapshot, &tasks);
    if dependents.is_empty() {
        return Ok(tasks);
    }
    let ids = |tasks: &[TaskIx]| tasks.iter().map(|&task| snapshot.id(task).as_str()).collect::<Vec<_>>();
    let all = [&dependents[..], &tasks].concat();
    let by_target = all.chunk_by(|&a, &b| target_of(snapshot, a) == target_of(snapshot, b));
    let commands: Vec<String> =
        by_target.map(|tasks| format!("git delivery revert {}", ids(tasks).join(" "))).collect();
    Err(Error::refused(format!("merged work depends on {}: {}", text::list(ids(&tasks)), text::list(ids(&dependents))))
        .hint(format!("to take that out too, run `{}`", commands.join("`, then `"))))
}

/// The gate for a sync that is more than git's own merge. `edits` are the paths that it changes with no conflict there.
pub fn resolution<'a>(
    snapshot: &Snapshot,
    run: &Run,
    caller: &Caller,
    graph_path: &str,
    edits: impl Iterator<Item = &'a String>,
) -> Result<()> {
    check_merger(snapshot, &run.repository, caller)?;
    let is_of_plan =
        |path: &&String| [POLICY_PATH, PROMPTS_DIR, graph_path].iter().any(|it| Path::new(path).starts_with(it));
    let of_plan: Vec<&String> = edits.filter(is_of_plan).collect();
    if of_plan.is_empty() || caller.is_person() {
        return Ok(());
    }
    Err(Error::refused(format!("only a person's resolution may change {}", text::list(of_plan)))
        .hint("undo that change"))
}

/// A commit on a run's base that neither a task's merge nor `run sync` brought.
#[derive(Clone, Debug, Serialize)]
pub struct Stray {
    pub commit: Oid,
    pub subject: String,
    /// For a merge, the subjects of the newest commits that it brings and the default branch lacks.
    pub brings: Vec<String>,
}

impl std::fmt::Display for Stray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = |subject: &String| text::truncate(&text::printable(subject), 80).into_owned();
        write!(f, "{} ({}", self.commit.short(), shown(&self.subject))?;
        if !self.brings.is_empty() {
            write!(
                f,
                "; it brings what the default branch does not have: {}",
                text::list(self.brings.iter().map(shown))
            )?;
        }
        write!(f, ")")
    }
}

/// Whether `name` is the commit's ID, whole or abbreviated.
pub fn is_name_of(name: &str, commit: Oid) -> bool {
    /// Git abbreviates a commit's ID to no fewer characters.
    const SHORTEST_NAME: usize = 4;
    name.len() >= SHORTEST_NAME && commit.to_string().starts_with(&name.to_ascii_lowercase())
}

/// The gate for a run's base. `accepted` are the names, perhaps abbreviated, of the strays that the person lets through.
pub fn promote(snapshot: &Snapshot, run: &Run, caller: &Caller, strays: &[Stray], accepted: &[String]) -> Result<()> {
    caller.person("run promote")?;
    snapshot.plan()?;
    check_merger(snapshot, &run.repository, caller)?;
    let is_accepted = |stray: &&Stray| accepted.iter().any(|name| is_name_of(name, stray.commit));
    let open: Vec<&Stray> = strays.iter().filter(|stray| !is_accepted(stray)).collect();
    if open.is_empty() {
        return Ok(());
    }
    let names: Vec<String> = strays.iter().map(|stray| stray.commit.short().to_string()).collect();
    Err(Error::refused(format!(
        "the run {} was not promoted: {} has {} that no task's merge or `run sync` brought: {}",
        run.name,
        run.base,
        text::count(open.len(), "commit"),
        text::list(open)
    ))
    .hint(format!(
        "read them with `git show --first-parent {}`; to land them too, run `git delivery run promote {} --accept {}`",
        names.join(" "),
        run.name,
        names.join(",")
    )))
}

/// For a merge that the ledger had, or would have had, before a person reverted it.
pub(super) fn taken_back(record: &Record, merge: &Merge) -> Error {
    let id = &record.id;
    Error::refused(format!("the merge of {id} into {} has been reverted", merge.target))
        .hint(format!("a person has it done anew with `git delivery reopen {id} --reason TEXT`"))
}

/// For a submitted head that git would merge as nothing, since the target has it and its revert.
pub(super) fn reverted(record: &Record, head: Oid) -> Error {
    Error::refused(format!("the head {} of {} was merged before, and has been reverted", head.short(), record.id))
        .hint("its holder runs `git delivery sync`, reverts the revert, and submits that")
}

/// Refuses a submitted head that anything on record speaks against, and returns the task's latest verdict.
/// A conflict or a failed check is not among those: the merge tries them again.
pub fn check_unopposed(snapshot: &Snapshot, task: TaskIx, tip: Option<Oid>) -> Result<Option<Review>> {
    let (id, state, (record, head)) =
        (snapshot.id(task), TaskState::of(snapshot, task), review::under_review(snapshot, task)?);
    snapshot.feedback(task).map_err(Error::clone)?;
    if let Some(blocker) =
        record.handoff.blocker.as_deref().or((record.state == State::Blocked).then_some("no reason is given"))
    {
        return Err(Error::refused(format!("{id} is blocked: {blocker}"))
            .hint(format!("its holder clears that with `{}`", hold::unblock_command(&record))));
    }
    let Some(tip) = tip else { return Err(branch_is_gone(snapshot, task, head)) };
    if tip != head {
        return Err(Error::refused(format!(
            "{id} submitted {}, but its branch is now at {}",
            head.short(),
            tip.short()
        ))
        .hint("its holder runs `git delivery submit` again, and that head is reviewed"));
    }
    if state
        .review
        .as_ref()
        .is_some_and(|review| review.head == head && !review.void && review.verdict == Verdict::Changes)
    {
        return Err(not_approved(snapshot, task, head, state.review));
    }
    let is_objection =
        |fix: &&Fix| matches!(fix.cause, Cause::Manual | Cause::Review) || fix.state == FixState::Blocked;
    if let Some(fix) = state.fixes.iter().find(is_objection) {
        return Err(Error::refused(format!(
            "{id} has an open fix from {}: {}",
            fix.by,
            text::truncate(&fix.reason, 400)
        ))
        .hint(format!("submit a head that deals with it, or run `git delivery fix mark {id} ignored`")));
    }
    Ok(state.review.cloned())
}

fn branch_is_gone(snapshot: &Snapshot, task: TaskIx, head: Oid) -> Error {
    let (id, branch) = (snapshot.id(task), snapshot.work_branch(task));
    let restore = restore_branch_command(snapshot.source.remote.as_deref(), &branch, head);
    Error::refused(format!("{id} submitted {}, but its branch is gone", head.short())).hint(format!(
        "in a clone that has the work, run `{restore}`; to have it done anew, run `git delivery retry {id} --fresh`"
    ))
}

fn not_approved(snapshot: &Snapshot, task: TaskIx, head: Oid, review: Option<&Review>) -> Error {
    let id = snapshot.id(task);
    let asked = snapshot.asked(task);
    let detail = match review {
        Some(review) if review.head != head || review.void => {
            format!("; the last verdict was on {}, and any later head voids it", review.head.short())
        }
        Some(review) if review.verdict == Verdict::Changes => {
            format!("; {} asked for changes: {}", review.reviewer, text::truncate(&review.findings.join("; "), 400))
        }
        Some(review) if !review.is_current(asked, head) => {
            format!("; {} approved it before the task's description changed", review.reviewer)
        }
        Some(review) if review.basis != Basis::Independent => "; the policy does not accept a self-review".to_owned(),
        _ => String::new(),
    };
    Error::refused(format!("the head {} of {id} is not approved{detail}", head.short()))
        .hint(format!("a reviewer runs `git delivery review {id} --approve --head {}`", head.short()))
}
