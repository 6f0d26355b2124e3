//! Bringing the default branch into a run's base.
//!
//! It is a landing like any other: in the mergers' turn, and verified before the base moves. However many commits it
//! took to resolve a conflict, the base gets one merge commit, whose parents are the two tips.

use std::path::Path;
use std::time::Duration;

use super::branch::{check_hygiene, move_branch};
use super::candidate::plan_places;
use super::contribution::draft;
use super::outcome::resulting_plan;
use super::prove::Prover;
use super::run::{bases, merge_into_base, merge_settling_ledger, require};
use super::settle::settle_merge;
use super::{taken_back, turn};
use crate::base::{Error, Oid, Result, text};
use crate::exec::Watcher;
use crate::git::MergedTree;
use crate::model::journal::run::{Resolution, Run, RunState};
use crate::model::plan::{Id, ledger};
use crate::model::train::FailedCheck;
use crate::model::{BranchWrite, Caller, Snapshot, Transaction, gate, merge, run};
use crate::store::work::Work;
use crate::store::{Store, View, Write};
use crate::workspace::sync_worktree::Tips;

#[derive(Clone, Debug)]
pub struct SyncRequest {
    pub run: Id,
    /// A commit in which an earlier [`Clash`] was put right. Either branch may have moved since.
    pub resolved: Option<Oid>,
    /// Verify the default branch before a conflict is reported, so that none is resolved in vain.
    pub check_default_first: bool,
    /// The time limit of `setup` and `verify` if the policy has none.
    pub timeout: Option<Duration>,
}

#[derive(Debug)]
pub enum SyncOutcome {
    Synced(Run),
    RedDefault(RedDefault),
    Clash(Clash),
}

/// The default branch fails its own check.
#[derive(Debug)]
pub struct RedDefault {
    pub branch: String,
    pub tip: Oid,
    pub failure: FailedCheck,
}

/// The base and the default branch do not go together as they are.
#[derive(Debug)]
pub struct Clash {
    pub tips: Tips,
    pub trouble: Trouble,
}

#[derive(Debug)]
pub enum Trouble {
    Conflict(Vec<String>),
    /// The merge would bring back work that the default branch has taken out of these files. Only a person may choose.
    TakenBack(Vec<String>),
    /// The merge fails, and the default branch passes.
    Check(FailedCheck),
    /// A rule refuses what the resolution changed.
    Refused(Error),
}

impl std::fmt::Display for RedDefault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { branch, failure, .. } = self;
        write!(f, "{branch} itself is red ({}; its output is in {})", failure.summary, failure.log.display())
    }
}

impl std::fmt::Display for Clash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Tips { base_name, default_name, .. } = &self.tips;
        match &self.trouble {
            Trouble::Conflict(paths) => {
                write!(f, "{base_name} and {default_name} have a conflict in {}", text::list(paths))
            }
            Trouble::TakenBack(paths) => {
                write!(
                    f,
                    "{default_name} has had the work of {base_name} in {}, and has taken that out",
                    text::list(paths)
                )
            }
            Trouble::Check(FailedCheck { summary, log, .. }) => write!(
                f,
                "{summary} on the merge of {default_name} into {base_name}, though {default_name} passes alone; its \
                 output is in {}",
                log.display()
            ),
            Trouble::Refused(error) => write!(f, "the merge of {default_name} into {base_name} is refused: {error}"),
        }
    }
}

/// Merges the default branch into the base, and records the new fork point. Any other outcome leaves the base alone.
pub fn sync(store: &Store, caller: &Caller, request: &SyncRequest, watcher: Watcher<'_>) -> Result<SyncOutcome> {
    caller.refuse_agent("run sync")?;
    let _turn = turn::wait(store, &caller.name(), None, watcher)?;
    let mut prover = Prover::new(store, caller.name(), "_sync", request.timeout);
    loop {
        let snapshot = store.read(&View::Run(request.run.clone()))?;
        let run = require(&snapshot, &[RunState::Open])?;
        if let Some(task) = run::pending_merges(&snapshot, run).first() {
            settle_merge(store, task)?;
            continue;
        }
        let work = Work::in_repository(store, &snapshot, &run.repository)?;
        let (base, default) = work.tips()?;
        let tips = Tips { base_name: run.base.clone(), base, default_name: work.default.clone(), default };
        let attempt = SyncAttempt { store, caller, request, snapshot: &snapshot, run, work, tips };
        let merge = match attempt.prepare(&mut prover, watcher)? {
            Ok(merge) => merge,
            Err(trouble) => return attempt.assign_blame(trouble, &mut prover, watcher),
        };
        if let Some(run) = attempt.publish(&merge)? {
            return Ok(SyncOutcome::Synced(run));
        }
    }
}

/// Whether two commits of the work repository differ in more than the plan's files.
pub fn differ_in_code(store: &Store, snapshot: &Snapshot, work: &Work<'_>, old: Oid, new: Oid) -> Result<bool> {
    let (repo, graph_path) = (work.repo(), store.settings.graph_path(&snapshot.policy)?);
    let places = plan_places(store, snapshot, work, &graph_path)?;
    let is_of_plan = |path: &String| places.iter().any(|place| Path::new(path).starts_with(place));
    Ok(!repo.changed_paths(old, new)?.iter().all(is_of_plan))
}

/// What the base of the work repository would move to.
struct SyncMerge {
    commit: Oid,
    /// The paths at which it differs from what git alone makes of the two tips.
    resolved_paths: Vec<String>,
}

/// One try, on the tips of one snapshot.
struct SyncAttempt<'a> {
    store: &'a Store,
    caller: &'a Caller,
    request: &'a SyncRequest,
    snapshot: &'a Snapshot,
    run: &'a Run,
    work: Work<'a>,
    tips: Tips,
}

impl SyncAttempt<'_> {
    /// A merge that may land.
    fn prepare(&self, prover: &mut Prover<'_>, watcher: Watcher<'_>) -> Result<Result<SyncMerge, Trouble>> {
        let Tips { base, default, .. } = self.tips;
        if self.work.repo().contains(base, default) {
            return Ok(Ok(SyncMerge { commit: base, resolved_paths: Vec::new() }));
        }
        // A resolution has settled all that was taken back before it.
        let returning = taken_back::files(self.work.repo(), self.request.resolved.unwrap_or(base), default)?;
        if !returning.is_empty() {
            return Ok(Err(Trouble::TakenBack(returning)));
        }
        let plain = merge_settling_ledger(&self.work, [base, default])?;
        let Some(resolved) = self.request.resolved else { return self.prepare_plain(plain, prover, watcher) };
        match self.carry_over(resolved, &plain)? {
            Ok(merge) => self.verified(merge, prover, watcher),
            // What the resolution dealt with may have been taken back since, so that none is needed.
            Err(conflict @ Trouble::Conflict(_)) => Ok(self.prepare_plain(plain, prover, watcher)?.or(Err(conflict))),
            Err(trouble) => Ok(Err(trouble)),
        }
    }

    fn prepare_plain(
        &self,
        plain: MergedTree,
        prover: &mut Prover<'_>,
        watcher: Watcher<'_>,
    ) -> Result<Result<SyncMerge, Trouble>> {
        if !plain.conflicts.is_empty() {
            return Ok(Err(Trouble::Conflict(plain.conflicts)));
        }
        let commit = merge_into_base(self.store, self.snapshot, &self.work, &self.subject(&self.work))?;
        self.verified(SyncMerge { commit, resolved_paths: Vec::new() }, prover, watcher)
    }

    fn subject(&self, work: &Work<'_>) -> String {
        format!("Merge {} into {}", work.default, self.run.base)
    }

    /// The merge of the two tips that has the resolution in it.
    fn carry_over(&self, resolved: Oid, plain: &MergedTree) -> Result<Result<SyncMerge, Trouble>> {
        let (repo, Tips { base, default, .. }) = (self.work.repo(), &self.tips);
        let mut commit = resolved;
        for tip in [*base, *default] {
            let mut merged = repo.merge_trees(commit, tip)?;
            merged.conflicts.retain(|path| !self.is_in_ledger(path));
            if !merged.conflicts.is_empty() {
                return Ok(Err(Trouble::Conflict(merged.conflicts)));
            }
            commit = draft(repo, merged.tree, &[commit, tip])?;
        }

        // What is finished is for the two branches to say, whatever the resolution did to the ledger.
        let plain_commit = draft(repo, plain.tree, &[])?;
        let (records, resolved_paths): (Vec<String>, Vec<String>) =
            repo.changed_paths(plain_commit, commit)?.into_iter().partition(|path| self.is_in_ledger(path));
        let mut files = Vec::new();
        for path in &records {
            files.push((path.as_str(), self.work.origin().file(repo, plain_commit, path)?));
        }
        let files = files.iter().map(|(path, file)| (*path, file.as_deref()));
        let tree = repo.write_tree(Some(repo.commit(commit)?.tree), files)?;

        let mut message = format!("{}\n", self.subject(&self.work));
        if !resolved_paths.is_empty() {
            message += &format!("\nResolved in {}.\n", text::printable(&text::list(&resolved_paths)));
        }
        if self.snapshot.policy.verify.is_none() {
            message += &format!("\n{}\n", merge::UNVERIFIED);
        }
        let merge = SyncMerge { commit: repo.write_commit(tree, &[*base, *default], &message)?, resolved_paths };
        match self.check_resolution(&merge, plain) {
            Ok(()) => Ok(Ok(merge)),
            Err(error) if error.is_refusal() => Ok(Err(Trouble::Refused(error))),
            Err(error) => Err(error),
        }
    }

    fn is_in_ledger(&self, path: &str) -> bool {
        self.work.separate.is_none() && ledger::contains(path)
    }

    /// A resolution is new code, and so meets the rules that a task's does.
    fn check_resolution(&self, merge: &SyncMerge, plain: &MergedTree) -> Result<()> {
        let beyond_conflicts = merge.resolved_paths.iter().filter(|path| !plain.conflicts.contains(path));
        let graph_path = self.store.settings.graph_path(&self.snapshot.policy)?;
        gate::resolution(self.snapshot, self.run, self.caller, &graph_path, beyond_conflicts)?;
        check_hygiene(self.store, self.snapshot, &self.work, merge.commit)?;
        resulting_plan(self.store, self.snapshot, self.work.origin(), self.tips.base, merge.commit, false).map(drop)
    }

    fn verified(
        &self,
        merge: SyncMerge,
        prover: &mut Prover<'_>,
        watcher: Watcher<'_>,
    ) -> Result<Result<SyncMerge, Trouble>> {
        if !differ_in_code(self.store, self.snapshot, &self.work, self.tips.base, merge.commit)? {
            return Ok(Ok(merge));
        }
        let what = format!("the merge of {} into {}", self.work.default, self.run.base);
        Ok(match prover.failure_of(self.snapshot, self.work.repo(), merge.commit, &what, watcher)? {
            Some(failure) => Err(Trouble::Check(failure)),
            None => Ok(merge),
        })
    }

    /// Nobody is asked to mend a merge that fails because the default branch does.
    fn assign_blame(self, trouble: Trouble, prover: &mut Prover<'_>, watcher: Watcher<'_>) -> Result<SyncOutcome> {
        let may_be_red = match trouble {
            Trouble::Check(_) => true,
            Trouble::Conflict(_) => self.request.check_default_first,
            Trouble::TakenBack(_) | Trouble::Refused(_) => false,
        };
        let (branch, tip) = (self.work.default.clone(), self.tips.default);
        let what = format!("{branch} itself");
        if may_be_red && let Some(failure) = prover.failure_of(self.snapshot, self.work.repo(), tip, &what, watcher)? {
            return Ok(SyncOutcome::RedDefault(RedDefault { branch, tip, failure }));
        }
        Ok(SyncOutcome::Clash(Clash { tips: self.tips, trouble }))
    }

    /// `None` if the base has moved since the merge was made.
    fn publish(&self, merge: &SyncMerge) -> Result<Option<Run>> {
        let name = &self.run.name;
        let view = View::Run(name.clone());
        let write = BranchWrite::moving(&self.run.base, Some(self.tips.base), Some(merge.commit));
        if let Some(origin) = self.work.separate.as_ref().filter(|_| merge.commit != self.tips.base) {
            // Noted before the push, so that a kill between the two cannot make a stray of the commit.
            self.store.commit(Write::new(("resolve", name, merge.commit), view.clone()), |snapshot| {
                let run = self.with_resolution(snapshot, merge)?;
                Ok((run::change(snapshot, &run, format!("{} resolves a sync of {name}", self.caller.name()))?, ()))
            })?;
            if !move_branch(self.store, origin, self.snapshot, &write)? {
                return Ok(None);
            }
        }
        let committed = self.store.commit(Write::new(("sync", name), view), |snapshot| {
            let run = Run { fork_point: self.tips.default, stalled: None, ..self.with_resolution(snapshot, merge)? };
            let write = match self.work.separate {
                Some(_) => self.sync_of_plan(snapshot)?,
                None if snapshot.heads.get(&run.base) == write.expect => write.clone(),
                None => return Ok((Transaction::default(), None)),
            };
            let subject = format!("{} syncs the run {name} to {}", self.caller.name(), run.fork_point.short());
            let mut transaction = run::change(snapshot, &run, subject)?;
            if write.base != write.expect {
                transaction.branches.push(BranchWrite { first: true, ..write });
            }
            Ok((transaction, Some(run)))
        })?;
        // The push of an earlier sync may have been adopted in place of this one.
        Ok(committed.value.filter(|run| run.fork_point == self.tips.default))
    }

    /// The run as it is now, with the resolution on record if the merge has one.
    fn with_resolution(&self, snapshot: &Snapshot, merge: &SyncMerge) -> Result<Run> {
        let mut run = require(snapshot, &[RunState::Open])?.clone();
        let is_noted = run.resolutions.iter().any(|resolution| resolution.commit == merge.commit);
        if !merge.resolved_paths.is_empty() && !is_noted {
            run.resolutions.push(Resolution {
                commit: merge.commit,
                by: self.caller.name(),
                other: Default::default(),
            });
        }
        Ok(run)
    }

    /// The base of a plan repository that is not the work's. It has only the ledger's changes, so it needs no check.
    fn sync_of_plan(&self, snapshot: &Snapshot) -> Result<BranchWrite> {
        let plan = bases(self.store, snapshot, &self.run.repository, &self.run.base)?.pop().expect("it has a base");
        let (base, _) = plan.tips()?;
        let merged = merge_into_base(self.store, snapshot, &plan, &self.subject(&plan))?;
        Ok(BranchWrite::moving(&self.run.base, Some(base), Some(merged)))
    }
}
