//! Checking a commit in a scratch worktree, which holds exactly that commit whatever the user's settings.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;

use super::commands::{CommandName, PolicyCommand, Runner, Verdict, Watcher};
use super::logs;
use super::submodules::{self, Purpose};
use super::{archive, checkout, environment, include, location, registry};
use crate::base::{Error, Oid, Result};
use crate::exec::Progress;
use crate::exec::{Lock, files};
use crate::git::Repo;
use crate::model::plan::ledger;
use crate::model::plan::{Key, Policy};

/// In the git folder of a scratch worktree that was made whole. Any other is made again.
const COMPLETE: &str = "delivery-scratch";
/// Beside it, if `setup` has passed on the commit that the worktree has now.
const SET_UP: &str = "delivery-set-up";
/// Beside it, if a commit has failed here for good. What was built from it must not help its next version to pass.
const REJECTED: &str = "delivery-rejected";

/// What becomes of the ignored files that earlier checks left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    /// They stay, as a build cache, unless the commit removes or renames a file.
    Warm,
    /// They go, and what this check builds is the cache from then on.
    Renewed,
    /// The check has a new worktree, which is removed afterwards.
    Clean,
}

impl Leftovers {
    /// A failure may come from what another commit has built here, such as a compiled test in `dist/`. So its repeat,
    /// on which blame rests, runs without that.
    pub fn for_run(self, is_repeat: bool) -> Self {
        if self == Self::Warm && is_repeat { Self::Renewed } else { self }
    }
}

/// One run of the policy's `setup`, `verify` and `teardown` on a commit.
pub struct Check<'a> {
    pub runner: &'a Runner<'a>,
    pub commit: Oid,
    pub policy: &'a Policy,
    pub cache: Leftovers,
    /// For each command, not counting its wait for the build slot.
    pub timeout: Option<Duration>,
}

/// The worktree's files as a commit to check, if sparse patterns keep a check in the worktree from seeing all of them.
pub fn stand_in_for_sparse(worktree: &Repo) -> Result<Option<Oid>> {
    if !checkout::is_sparse(worktree) {
        return Ok(None);
    }
    archive::snapshot(worktree, &Key::of("verify"), None).map(Some)
}

/// Gives `action` a warm scratch worktree with `commit` in it, after the policy's `setup`.
pub fn with_commit(repo: &Repo, policy: &Policy, commit: Oid, action: impl FnOnce(&Repo) -> Result<()>) -> Result<()> {
    let runner = Runner { repo, worker: None, task: None, is_landing: true, log_dir: logs::root(repo).join("_push") };
    let check = Check::warm(&runner, commit, policy);
    let (name, _lock) = check.reserve()?;
    let path = location::root(repo)?.join(format!("_{name}"));
    let last =
        Repo::open(&path).ok().filter(|it| it.git_dir().join(SET_UP).exists()).and_then(|it| it.ref_target("HEAD"));
    let scratch = check.prepare(&path)?;
    // Usually the same code has just been verified here, and only the ledger's commit has come on top.
    let has_same_code = last.is_some_and(|last| {
        repo.changed_paths(last, commit).is_ok_and(|paths| paths.iter().all(|path| ledger::contains(path)))
    });
    // What `teardown` has undone must be set up again.
    let Some(command) = policy.setup.as_ref().filter(|_| !has_same_code || policy.teardown.is_some()) else {
        return note_set_up(&scratch).and_then(|()| action(&scratch));
    };
    let setup =
        runner.run(&PolicyCommand { name: CommandName::Setup, command, timeout: check.timeout }, &scratch, &mut |_| {
            Ok(())
        });
    let result = setup.and_then(Verdict::into_failure).and_then(|failure| match failure {
        Some(failure) => Err(Error::refused(format!("{failure} on the commit that was to be pushed"))
            .hint(format!("its output is in {}", failure.log.display()))),
        None => note_set_up(&scratch).and_then(|()| action(&scratch)),
    });
    runner.tear_down(policy, &scratch)?;
    result
}

/// Gives `action` a folder with the files of `repo`'s HEAD and no `setup`, and removes it afterwards.
pub fn with_copy<T>(repo: &Repo, action: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let Some(commit) = repo.ref_target("HEAD") else {
        return action(tempfile::tempdir().context("could not make a scratch folder")?.path());
    };
    let runner = Runner { repo, worker: None, task: None, is_landing: false, log_dir: logs::root(repo) };
    let policy = Policy::default();
    let check = Check { cache: Leftovers::Clean, ..Check::warm(&runner, commit, &policy) };
    let (name, _lock) = check.reserve()?;
    let scratch = check.prepare(&location::root(repo)?.join(format!("_{name}")))?;
    let result = action(scratch.require_workdir()?);
    registry::remove(&scratch)?;
    result
}

/// Removes the clone's scratch worktrees, other than those in which a check is running.
pub fn remove_all(repo: &Repo) -> Result<()> {
    for worktree in repo.worktrees()?.into_iter().filter(|worktree| worktree.branch.is_none()) {
        let folder = worktree.path.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = folder.strip_prefix('_') else { continue };
        let scratch = Repo::open(&worktree.path)?;
        if scratch.git_dir().join(COMPLETE).exists()
            && let Some(_lock) = try_lock(repo, name)?
        {
            registry::remove(&scratch)?;
        }
    }
    Ok(())
}

fn note_set_up(scratch: &Repo) -> Result<()> {
    files::write(&scratch.git_dir().join(SET_UP), "")
}

fn try_lock(repo: &Repo, name: &str) -> Result<Option<Lock>> {
    Lock::try_acquire(&repo.state_dir().join(format!("scratch-{name}.lock")))
}

impl<'a> Check<'a> {
    /// With the build cache and the policy's time limit.
    pub fn warm(runner: &'a Runner<'a>, commit: Oid, policy: &'a Policy) -> Self {
        Self { runner, commit, policy, cache: Leftovers::Warm, timeout: Some(policy.time_limit(None)) }
    }

    /// Checks that run at the same time each get a worktree of their own. They need different log folders.
    pub fn run(&self, watcher: Watcher<'_>) -> Result<Verdict> {
        let repo = self.runner.repo;
        let (name, _lock) = self.reserve()?;
        let path = location::root(repo)?.join(format!("_{name}"));
        let mut scratch = None;
        let verdict = self.set_up_and_verify(&path, &mut scratch, watcher);
        let Some(scratch) = scratch else { return verdict };

        // What `setup` started must end whatever the verdict, and a failure to end it says nothing about the commit.
        if let Some(failure) = self.runner.tear_down(self.policy, &scratch)? {
            let _ = watcher(Progress::News(format!("{failure}; its output is in {}", failure.log.display())));
        }
        if self.cache == Leftovers::Clean {
            registry::remove(&scratch)?;
        } else if self.cache == Leftovers::Renewed && !matches!(verdict, Ok(Verdict::Passed)) {
            files::write(&scratch.git_dir().join(REJECTED), "")?;
        }
        verdict
    }

    /// Takes the first name that is free. It never waits, since the holder of another may be suspended.
    fn reserve(&self) -> Result<(String, Lock)> {
        let stem = match self.cache {
            Leftovers::Warm | Leftovers::Renewed => "merge",
            Leftovers::Clean => "clean",
        };
        let mut number = 1;
        loop {
            let name = if number == 1 { stem.to_owned() } else { format!("{stem}.{number}") };
            if let Some(lock) = try_lock(self.runner.repo, &name)? {
                return Ok((name, lock));
            }
            number += 1;
        }
    }

    /// Sets `scratch` once the worktree is ready.
    fn set_up_and_verify(&self, path: &Path, scratch: &mut Option<Repo>, watcher: Watcher<'_>) -> Result<Verdict> {
        for (name, command) in [(CommandName::Setup, &self.policy.setup), (CommandName::Verify, &self.policy.verify)] {
            let Some(command) = command else { continue };
            // Only once it has the build slot, since a killed merger's build may be using the folder until then.
            let prepare = || match scratch {
                Some(ready) => Ok(ready.clone()),
                None => Ok(scratch.insert(self.prepare(path)?).clone()),
            };
            let verdict =
                self.runner.run_in_slot(&PolicyCommand { name, command, timeout: self.timeout }, prepare, watcher)?;
            if !matches!(verdict, Verdict::Passed) {
                return Ok(verdict);
            }
            scratch.iter().try_for_each(note_set_up)?;
        }
        Ok(Verdict::Passed)
    }

    fn prepare(&self, path: &Path) -> Result<Repo> {
        let repo = self.runner.repo;
        let existing = Repo::open(path).ok();
        if let Some(existing) = &existing {
            location::refuse_other_clones(repo, existing)?;
            if self.cache == Leftovers::Warm
                && existing.git_dir().join(COMPLETE).exists()
                && !existing.git_dir().join(REJECTED).exists()
                && !self.removes_files_of(existing)?
                && self.fill(existing).is_ok()
            {
                return Ok(existing.clone());
            }
        }
        if path.exists() {
            std::fs::remove_dir_all(path).with_context(|| format!("could not clear {}", path.display()))?;
        }
        let scratch = registry::add_detached(repo, path, self.commit)?;
        self.fill(&scratch)?;
        files::write(&scratch.git_dir().join(COMPLETE), "")?;
        Ok(scratch)
    }

    /// Many builds never clear away what they made from a file that has gone, so tests that need it would go on passing.
    /// Files that only another train had do not count, or each step in the search for a bad task would build anew.
    fn removes_files_of(&self, scratch: &Repo) -> Result<bool> {
        let repo = self.runner.repo;
        let shared = scratch.ref_target("HEAD").and_then(|last| repo.merge_base(last, self.commit));
        let Some(shared) = shared else { return Ok(true) };
        Ok(repo.removed_paths(shared, self.commit)?.iter().any(|path| !ledger::contains(path)))
    }

    fn fill(&self, scratch: &Repo) -> Result<()> {
        files::remove(&scratch.git_dir().join(SET_UP))?;
        // With no `teardown`, what listens may be a database that `setup` has left for the next check to use.
        if self.policy.setup.is_none() || self.policy.teardown.is_some() {
            environment::leave_busy_ports(scratch)?;
        }
        checkout::exactly(scratch, self.commit)?;
        if let Some(failure) = submodules::fill(scratch, Purpose::Check, |_| true)?.into_iter().next() {
            return Err(failure.hint("push that commit to the submodule's remote, or restore your access to it"));
        }
        // Tests need the same local settings as in a task's worktree, but no output of the user's own builds.
        include::refresh(scratch, &include::listed_sources(scratch)?)
    }
}
