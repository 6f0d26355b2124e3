//! Where a task's code is: its repository, its branch and the branch that it merges into.

use crate::base::{Error, Heads, Oid, Result};
use crate::exec::Lock;
use crate::git::Repo;
use crate::model::Snapshot;
use crate::model::holder::restore_branch_command;
use crate::model::journal::run::RunState;
use crate::model::plan::{Id, TaskIx};
use crate::model::record::Branch;
use crate::store::Store;
use crate::store::{Origin, Pin};

/// A work repository's branches, listed no earlier than the snapshot.
pub struct Work<'a> {
    pub plan: &'a Origin,
    /// `None` where it is the plan repository.
    pub separate: Option<Origin>,
    pub heads: Heads,
    pub default: String,
    /// The run's base, else the default branch.
    pub target: String,
    /// That of the run.
    pub fork_point: Option<Oid>,
}

impl<'a> Work<'a> {
    pub fn of(store: &'a Store, snapshot: &Snapshot, task: TaskIx) -> Result<Self> {
        Self::in_repository(store, snapshot, snapshot.plan()?.graph.repo(task))
    }

    pub fn in_repository(store: &'a Store, snapshot: &Snapshot, repository: &Id) -> Result<Self> {
        Self::in_clone(store, snapshot, store.settings.work(&snapshot.plan()?.graph, repository)?)
    }

    /// For a clone that is already known, which needs no valid plan.
    pub fn in_clone(store: &'a Store, snapshot: &Snapshot, repo: Repo) -> Result<Self> {
        let plan = &store.origin;
        let mut separate = None;
        if !repo.is_same_clone(&plan.repo) {
            separate = Some(store.work_origin(repo)?);
        }
        let (heads, default) = match &separate {
            Some(origin) => origin.list().map(|listing| (listing.heads.clone(), origin.default_branch(&listing)))?,
            None => (snapshot.heads.clone(), snapshot.source.branch.clone()),
        };
        // Nothing needs the base of an aborted run, so it may be gone.
        let run = snapshot.run.as_ref().filter(|run| run.state != RunState::Aborted || heads.get(&run.base).is_some());
        let target = run.map_or_else(|| default.clone(), |run| run.base.clone());
        Ok(Work { plan, separate, heads, default, target, fork_point: run.map(|run| run.fork_point) })
    }

    /// The commits that others have, and that work on `branch` therefore never rewrites. `target` is the fetched tip.
    pub fn published_tips(&self, target: Oid, branch: &str) -> Vec<Oid> {
        // With no remote, the store's branch is the very one that agents commit to.
        let pushed = self.heads.get(branch).filter(|_| self.origin().remote.is_some());
        [Some(target), self.heads.get(&self.default), pushed].into_iter().flatten().collect()
    }

    pub fn origin(&self) -> &Origin {
        self.separate.as_ref().unwrap_or(self.plan)
    }

    pub fn repo(&self) -> &Repo {
        &self.origin().repo
    }

    /// Brings the target and these other branches into the clone, at their listed tips. Returns the target's.
    pub fn fetch(&self, others: &[&str]) -> Result<Oid> {
        let pin = |branch: &str| {
            (branch == self.default).then_some(Pin::Default).or((branch == self.target).then_some(Pin::Run))
        };
        let branches = others.iter().copied().filter(|other| *other != self.target).chain([self.target.as_str()]);
        if !self.origin().fetch(&Origin::wants(&self.heads, branches.map(|branch| (branch, pin(branch)))))? {
            return Err(
                Error::conflict("a branch was rewritten while it was being fetched").hint("run the command again")
            );
        }
        self.complete_history(others)?;
        self.heads.get(&self.target).ok_or_else(|| {
            Error::invalid(format!(
                "there is no branch {} in {}",
                self.origin().describe(&self.target),
                self.repo().primary().display()
            ))
            .hint(self.way_to_restore_target())
        })
    }

    fn way_to_restore_target(&self) -> String {
        let Some(fork_point) = self.fork_point.filter(|_| self.target != self.default) else {
            return "push it, or name the default branch with `git config delivery.branch NAME`".to_owned();
        };
        let command =
            restore_branch_command(self.origin().remote.as_ref().map(|it| it.name.as_str()), &self.target, fork_point);
        format!("bring it back; if no task had merged into it, with `{command}`")
    }

    /// Gives a shallow clone all of the target's past, for a caller that looks for an old merge in it.
    pub fn fetch_history(&self) -> Result<()> {
        self.unshallow_if(&[], || Ok(self.is_shallow()))
    }

    fn is_shallow(&self) -> bool {
        self.repo().common_dir().join("shallow").exists()
    }

    fn unshallow_if(&self, others: &[&str], is_needed: impl Fn() -> Result<bool>) -> Result<()> {
        let Some(remote) = &self.origin().remote else { return Ok(()) };
        if !is_needed()? {
            return Ok(());
        }
        // Git refuses a second `--unshallow`, at the same time or afterwards.
        let _lock = Lock::acquire(&self.repo().state_dir().join("unshallow.lock"))?;
        if !is_needed()? {
            return Ok(());
        }
        let branches = others.iter().copied().chain([self.target.as_str()]);
        let listed = branches.filter(|branch| self.heads.get(branch).is_some());
        remote.unshallow(self.repo(), &listed.map(|branch| format!("refs/heads/{branch}")).collect::<Vec<_>>())
    }

    /// A merge needs the commit at which two branches parted, and the trees since, which a thin clone may lack.
    fn complete_history(&self, others: &[&str]) -> Result<()> {
        let repo = self.repo();
        let (Some(remote), Some(target)) = (&self.origin().remote, self.heads.get(&self.target)) else { return Ok(()) };
        let tips: Vec<Oid> =
            others.iter().filter_map(|other| self.heads.get(other)).filter(|tip| *tip != target).collect();
        self.unshallow_if(others, || self.is_cut_off(target, &tips))?;
        let filter = repo.config(&format!("remote.{}.partialCloneFilter", remote.name));
        if filter.is_some_and(|filter| filter.contains("tree:")) {
            // Git fetches the trees that it is asked to compare; gix does not.
            for tip in tips {
                let range = format!("{target}..{tip}");
                repo.git().args(["log", "--format=", "--raw", "--no-renames", "-m", &range]).run()?;
            }
        }
        Ok(())
    }

    /// Whether a shallow clone's history ends before one of `tips` meets `target`. Only git can tell: gix looks past
    /// the clone's edge wherever another branch has brought the older commits.
    fn is_cut_off(&self, target: Oid, tips: &[Oid]) -> Result<bool> {
        if !self.is_shallow() {
            return Ok(false);
        }
        for tip in tips {
            let ends = self.repo().git().args(["rev-list", "--max-parents=0", &format!("{target}...{tip}")]).text()?;
            if !ends.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The task's branch. A handoff is anybody's text, so it may not name a branch that has another job.
    pub fn branch_of(&self, snapshot: &Snapshot, task: TaskIx) -> Result<String> {
        let (id, branch) = (snapshot.id(task), snapshot.work_branch(task));
        Repo::check_branch_name(&branch)?;
        if branch == self.default
            || branch == "HEAD"
            || Branch::parse(&branch).is_some()
            || snapshot.runs.iter().any(|run| run.base == branch)
        {
            return Err(Error::refused(format!(
                "the handoff of {id} names {branch} as its branch, which is not a task's"
            ))
            .hint(format!("name another with `git delivery update {id} --branch NAME`")));
        }
        Ok(branch)
    }

    /// How many commits `tip` has that `base` lacks.
    pub fn ahead(&self, tip: Oid, base: Oid) -> Result<usize> {
        let count = self.repo().git().args(["rev-list", "--count", &format!("{base}..{tip}")]).text()?;
        count.parse().map_err(|_| Error::io(format!("git rev-list counted `{count}`")))
    }

    /// Whether `target` has all of `tip`: as an ancestor, or by content after a squash or rebase made elsewhere.
    pub fn has_landed(&self, tip: Oid, target: Oid) -> Result<bool> {
        let repo = self.repo();
        if repo.contains(target, tip) {
            return Ok(true);
        }
        let adds_nothing = |onto: Oid| {
            let merged = repo.merge_trees(onto, tip)?;
            Ok::<_, Error>(merged.conflicts.is_empty() && merged.tree == repo.commit(onto)?.tree)
        };
        let Some(base) = repo.merge_base(tip, target) else { return Ok(false) };
        // Commits that undo each other add nothing either, and have not landed.
        let paths = repo.changed_paths(base, tip)?;
        if paths.is_empty() || adds_nothing(target)? {
            return Ok(!paths.is_empty());
        }
        // The target may have changed the same lines since, so look at the moments when it touched one of the files.
        let touching = repo
            .git()
            .args([
                "--literal-pathspecs",
                "rev-list",
                "--first-parent",
                "--reverse",
                &format!("{base}..{target}"),
                "--",
                &paths[0],
            ])
            .text()?;
        for commit in touching.lines().take(50).filter_map(|commit| commit.parse().ok()) {
            if adds_nothing(commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
