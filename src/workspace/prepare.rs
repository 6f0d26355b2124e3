//! Making a task's new worktree ready to work in.

use std::time::Duration;

use super::commands::{CommandName, Failure, PolicyCommand, Runner, Watcher};
use super::submodules::{self, Purpose};
use super::{Baseline, checkout, hand_on, include, registry, sync};
use crate::base::{Error, Oid, Result};
use crate::exec;
use crate::git::Repo;
use crate::hygiene;
use crate::local::{Binding, WorktreeProgress};
use crate::model::plan::Policy;
use crate::store::Store;

/// A target that the branch is far behind, and that is merged in.
pub struct CatchUp<'a> {
    pub target: &'a str,
    pub tip: Oid,
    pub behind: usize,
    pub will_conflict: bool,
}

pub struct Preparation<'a> {
    pub store: &'a Store,
    pub worktree: &'a Repo,
    pub binding: &'a Binding,
    pub policy: &'a Policy,
    pub catch_up: Option<CatchUp<'a>>,
    /// For `setup`, unless the policy has a limit.
    pub timeout: Option<Duration>,
}

impl Preparation<'_> {
    /// Returns the files that catching up left in conflict. After a failure or a kill it can be run again.
    ///
    /// 1. The files and submodules are checked out. Nobody knows of the worktree yet, so this may overwrite anything.
    /// 2. The target is merged in, so that `setup` installs what the merged code needs.
    /// 3. Ignored files are copied, the `post-checkout` hook runs, and then `setup`, which may rely on both.
    /// 4. Work that the last owner could not commit is brought in. Any earlier, it would count as `setup`'s output.
    ///
    /// A merge that conflicts comes after `setup` instead, since conflict markers in a manifest would make `setup` fail.
    pub fn run(&self, watcher: Watcher<'_>) -> Result<Vec<String>> {
        let worktree = self.worktree;
        let path = worktree.require_workdir()?;
        if WorktreeProgress::read(worktree)?.set_up {
            return Ok(Vec::new());
        }
        let _lock = registry::use_lock(worktree)?.ok_or_else(|| {
            Error::conflict(format!("another process is setting up {}", path.display()))
                .hint(format!("when it has ended, run `{}`", self.resume_command()))
        })?;
        if !WorktreeProgress::read(worktree)?.checked_out {
            check_out(self.store, worktree)?;
        }

        let will_conflict = self.catch_up.as_ref().is_some_and(|catch_up| catch_up.will_conflict);
        if will_conflict {
            self.set_up(watcher)?;
        }
        let conflicts = self.merge_target(watcher)?;
        if !will_conflict {
            self.set_up(watcher)?;
        }
        hand_on::accept(self.store, worktree, self.binding)?;
        WorktreeProgress::update(worktree, |progress| progress.set_up = true)?;
        Ok(conflicts)
    }

    fn merge_target(&self, watcher: Watcher<'_>) -> Result<Vec<String>> {
        let Some(CatchUp { target, tip, behind, .. }) = self.catch_up else { return Ok(Vec::new()) };
        let branch = &self.binding.branch;
        watcher(exec::Progress::News(format!(
            "{branch} is {behind} commits behind {target}, so that is merged in first"
        )))?;
        WorktreeProgress::note_target(self.worktree, tip)?;
        sync::merge_in(self.store, self.worktree, tip, target, branch)
    }

    fn set_up(&self, watcher: Watcher<'_>) -> Result<()> {
        let path = self.worktree.require_workdir()?;
        let runner = Runner::for_task(self.store, self.worktree, self.binding);
        let Some(failure) = set_up(self.store, &runner, self.policy, self.timeout, watcher)? else { return Ok(()) };
        Err(Error::io(format!("{failure} in {}; its output is in {}", path.display(), failure.log.display()))
            .hint(format!("remove the cause, then resume with `{}`", self.resume_command())))
    }

    fn resume_command(&self) -> String {
        format!("git delivery start {} --worker {}", self.binding.id, self.binding.worker)
    }
}

pub(super) fn check_out(store: &Store, worktree: &Repo) -> Result<()> {
    checkout::first(worktree)?;
    // Most tasks can do without a submodule that this user cannot fetch.
    for failure in submodules::fill(worktree, Purpose::Start, |_| true)? {
        store.warn(failure.message);
    }
    WorktreeProgress::update(worktree, |progress| progress.checked_out = true)
}

/// Copies ignored files into the runner's worktree, runs the `post-checkout` hook and `setup`, and notes what they wrote.
pub(super) fn set_up(
    store: &Store,
    runner: &Runner<'_>,
    policy: &Policy,
    timeout: Option<Duration>,
    watcher: Watcher<'_>,
) -> Result<Option<Failure>> {
    let worktree = runner.repo;
    // In a plain repository there is nothing to write, and so no need to look at what was.
    if policy.setup.is_none() && include::list(worktree).is_none() && !checkout::may_have_hook(worktree) {
        return Ok(None);
    }
    Baseline::record(worktree, || {
        include::copy(worktree, &include::hook_files(worktree)?)?;
        let included = include::listed_files(worktree)?;
        hygiene::find_env_files(worktree, &included)?;
        hygiene::find_included_settings(worktree, &include::sources_among(worktree, included.clone()))?;
        hygiene::read_env_files(worktree);
        include::copy(worktree, &included)?;

        let mut hook_result = checkout::run_hook(worktree);
        if let Some(command) = &policy.setup {
            let step = PolicyCommand { name: CommandName::Setup, command, timeout: Some(policy.time_limit(timeout)) };
            if let Some(failure) = runner.run(&step, worktree, watcher)?.into_failure()? {
                return Ok(Some(failure));
            }
            // It may have fetched secrets, which the agent can now read.
            hygiene::read_env_files(worktree);
            // The hook may need a tool that `setup` installs.
            hook_result = hook_result.or_else(|_| checkout::run_hook(worktree));
        }
        // As in git, this hook cannot undo a checkout.
        if let Err(error) = hook_result {
            let path = worktree.require_workdir()?;
            store.warn(format!("the post-checkout hook failed in {}: {}", path.display(), error.message));
        }
        Ok(None)
    })
}
