//! A run's bases, and what syncing, aborting and promoting it have in common.

use super::candidate::squash_mark;
use super::outcome::resulting_plan;
use super::settle::settle_merge;
use crate::base::{Error, Oid, Result, text};
use crate::git::MergedTree;
use crate::model::journal::run::{Run, RunState};
use crate::model::plan::{Id, ledger};
use crate::model::{Snapshot, Transaction, run};
use crate::store::work::Work;
use crate::store::{Store, View, Write};

/// The repositories in which a run has a base: the work repository, then the plan's if that is another.
pub fn bases<'a>(store: &'a Store, snapshot: &Snapshot, repository: &Id, base: &str) -> Result<Vec<Work<'a>>> {
    let work = Work::in_repository(store, snapshot, repository)?;
    let plan =
        work.separate.is_some().then(|| Work::in_clone(store, snapshot, store.settings.plan.clone())).transpose()?;
    Ok([Some(work), plan].into_iter().flatten().map(|work| Work { target: base.to_owned(), ..work }).collect())
}

/// The merge of `theirs` into `ours`, which are a base and its default branch in either order, with the plan validated.
/// With a [stand-in](super::rewritten::upstream) for `ours`, it is one commit on the default branch.
pub fn merge_branches(
    store: &Store,
    snapshot: &Snapshot,
    work: &Work<'_>,
    [ours, theirs]: [Oid; 2],
    message: &str,
) -> Result<Oid> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    let onto = if ours == base { base } else { default };
    if repo.contains(ours, theirs) {
        return Ok(onto);
    }
    let MergedTree { tree, conflicts } = merge_settling_ledger(work, [ours, theirs])?;
    if !conflicts.is_empty() {
        let (base, default) = (&work.target, &work.default);
        let is_plans_own = !snapshot.run.as_ref().is_some_and(|run| is_work_of(store, snapshot, run, work));
        let hint = if is_plans_own {
            format!(
                "merge {default} into {base} by hand in {} and push that, then run `git delivery run sync`",
                repo.primary().display()
            )
        } else if ours != onto {
            format!(
                "{default} has dropped commits that this work builds on; take the task out with `git delivery revert ID`, \
                 or keep those commits too with `git delivery run sync`"
            )
        } else {
            "run `git delivery run sync`, which leaves it in a worktree to resolve".to_owned()
        };
        return Err(
            Error::conflict(format!("{base} and {default} have a conflict in {}", text::list(conflicts))).hint(hint)
        );
    }
    let message = format!("{message}\n");
    let commit = if ours == base && repo.contains(theirs, ours) {
        theirs
    } else if ours == onto {
        repo.write_commit(tree, &[ours, theirs], &message)?
    } else if tree == repo.commit(onto)?.tree {
        onto
    } else {
        repo.write_commit(tree, &[onto], &format!("{message}\n{}\n", squash_mark(theirs)))?
    };
    resulting_plan(store, snapshot, work.origin(), onto, commit, onto == default).map(|_| commit)
}

/// Whether `work` is the repository that has the run's code, and not only its ledger.
fn is_work_of(store: &Store, snapshot: &Snapshot, run: &Run, work: &Work<'_>) -> bool {
    let code = snapshot.plan().and_then(|plan| store.settings.work(&plan.graph, &run.repository));
    code.is_ok_and(|code| code.is_same_clone(work.repo()))
}

/// Git's merge of a base and its default branch, in either order, with no conflict left in the ledger.
pub fn merge_settling_ledger(work: &Work<'_>, [ours, theirs]: [Oid; 2]) -> Result<MergedTree> {
    let (repo, (base, default)) = (work.repo(), work.tips()?);
    let merged = repo.merge_trees(ours, theirs)?;
    // Where both sides changed a task's ledger file, the default branch's version wins if it stands or was deleted.
    let (records, conflicts): (Vec<String>, Vec<String>) =
        merged.conflicts.into_iter().partition(|path| work.separate.is_none() && ledger::contains(path));
    let winner = |path: &String| match work.origin().file(repo, default, path)? {
        Some(file) if ledger::stands(&ledger::parse(&file)) => Ok(Some(file)),
        file => Ok(work.origin().file(repo, base, path)?.filter(|_| file.is_some())),
    };
    let files: Vec<Option<Vec<u8>>> = records.iter().map(winner).collect::<Result<_>>()?;
    let files = records.iter().zip(&files).map(|(path, file)| (path.as_str(), file.as_deref()));
    Ok(MergedTree { tree: repo.write_tree(Some(merged.tree), files)?, conflicts })
}

/// Moves a run out of `open`, once no merge into it is pending.
pub fn close_run(
    store: &Store,
    name: &Id,
    state: RunState,
    subject: &str,
    check: impl Fn(&Snapshot, &Run) -> Result<()>,
) -> Result<Run> {
    loop {
        let committed = store.commit(Write::new((name, state), View::Run(name.clone())), |snapshot| {
            let run = require(snapshot, &[RunState::Open, RunState::Promoting, state])?;
            check(snapshot, run)?;
            let (pending, closed) = (run::pending_merges(snapshot, run), Run { state, ..run.clone() });
            let transaction = if pending.is_empty() {
                run::change(snapshot, &closed, subject.to_owned())?
            } else {
                Transaction::default()
            };
            Ok((transaction, (closed, pending)))
        })?;
        match committed.value {
            (closed, pending) if pending.is_empty() => return Ok(closed),
            (_, pending) => pending.iter().try_for_each(|task| settle_merge(store, task).map(drop))?,
        }
    }
}

pub fn is_half_promoted(store: &Store, snapshot: &Snapshot, run: &Run) -> Result<bool> {
    let work = bases(store, snapshot, &run.repository, &run.base)?.swap_remove(0);
    if work.heads.get(&work.default).is_none() {
        return Ok(false);
    }
    let (base, default) = work.tips()?;
    Ok(base != run.fork_point && work.repo().contains(default, base))
}

impl Work<'_> {
    /// The tips of the target and of the default branch, fetched.
    pub fn tips(&self) -> Result<(Oid, Oid)> {
        let base = self.fetch(&[&self.default])?;
        let gone = || {
            let hint = match self.origin().remote {
                Some(_) => "name the default branch with `git config delivery.branch NAME`".to_owned(),
                None => format!("make it again with `git branch {}`", text::shell_quote(&self.default)),
            };
            Error::invalid(format!("there is no branch {}", self.origin().describe(&self.default))).hint(hint)
        };
        Ok((base, self.heads.get(&self.default).ok_or_else(gone)?))
    }
}

/// The view's run, if it is in one of `states`.
pub fn require<'a>(snapshot: &'a Snapshot, states: &[RunState]) -> Result<&'a Run> {
    snapshot.journal()?;
    let run = snapshot.run.as_ref().expect("the view names a run, and the journal is readable");
    if states.contains(&run.state) {
        Ok(run)
    } else {
        Err(Error::refused(format!("the run {} is {}", run.name, run.state))
            .hint(format!("see `git delivery run status {}`", run.name)))
    }
}
