//! The worktree in which a run's base and the default branch are made to go together.
//!
//! A person and a fleet each have their own, so that an agent never touches a person's work and a person never lands
//! an agent's unseen. It lasts until the base has the default branch's commit that it was last given.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::commands::{Runner, Watcher};
use super::commit::{WorkCommit, is_merging};
use super::logs;
use super::restore::Checkout;
use super::retire::Retirement;
use super::{archive, leftovers, location, prepare, registry, sync};
use crate::base::{Error, Oid, Result, fingerprint};
use crate::exec::{Lock, files};
use crate::git::Repo;
use crate::local::WorktreeProgress;
use crate::model::journal::run::Run;
use crate::model::plan::{Id, Policy, ledger};
use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolver {
    Person,
    Fleet,
}

/// The two branches, each with its name and its tip.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tips {
    pub base_name: String,
    pub base: Oid,
    pub default_name: String,
    pub default: Oid,
}

/// What is being merged. A worktree without it was never handed to anybody.
#[derive(Serialize, Deserialize)]
struct SyncNote {
    tips: Tips,
    /// Every file that has been in conflict, and so may have markers.
    conflicted: Vec<String>,
    /// A fingerprint of it as a person was first given it.
    handed_over: Option<String>,
}

pub struct SyncWorktree {
    pub repo: Repo,
    /// Names its folder, its logs and its archives.
    name: Id,
    branch: String,
    note: SyncNote,
}

/// Where the sync worktree of one run and resolver is, or would be.
pub struct SyncPlace<'a> {
    pub store: &'a Store,
    /// The work repository.
    pub repo: &'a Repo,
    pub run: &'a Run,
    pub resolver: Resolver,
}

/// Removes the sync worktrees of a run that is over. The run has ended by then, so one that must stay is only a warning.
pub fn retire_those_of(store: &Store, repo: &Repo, run: &Run, policy: &Policy) {
    for resolver in [Resolver::Person, Resolver::Fleet] {
        let Ok(Some(worktree)) = SyncPlace { store, repo, run, resolver }.find() else { continue };
        if let Err(error) = worktree.retire_and_tell(store, policy) {
            store.warn(error.message);
        }
    }
}

pub fn is_sync_worktree(worktree: &Repo) -> bool {
    note_path(worktree).exists()
}

impl SyncPlace<'_> {
    fn name(&self) -> String {
        match self.resolver {
            Resolver::Person => format!("sync.{}", self.run.name.key()),
            Resolver::Fleet => format!("fleet-sync.{}", self.run.name.key()),
        }
    }

    fn branch(&self) -> String {
        format!("delivery-{}", self.name())
    }

    fn path(&self) -> Result<PathBuf> {
        location::named(self.repo, &format!("_{}", self.name()))
    }

    pub fn find(&self) -> Result<Option<SyncWorktree>> {
        // The branch is asked first, since the path would make a folder for worktrees.
        if self.repo.ref_target(&format!("refs/heads/{}", self.branch())).is_none() {
            return Ok(None);
        }
        let Ok(repo) = Repo::open(&self.path()?) else { return Ok(None) };
        location::refuse_other_clones(self.repo, &repo)?;
        let note = files::read_json(&note_path(&repo))?;
        Ok(note.map(|note| SyncWorktree { repo, name: self.run.name.clone(), branch: self.branch(), note }))
    }

    /// Adds it at the base, and sets it up as a task's would be. [`SyncWorktree::merge`] then brings the trouble in.
    pub fn add(
        &self,
        tips: &Tips,
        policy: &Policy,
        timeout: Option<Duration>,
        watcher: Watcher<'_>,
    ) -> Result<SyncWorktree> {
        let (path, branch) = (self.path()?, self.branch());
        // The branch outlives a worktree that was deleted by hand.
        let left = self.repo.ref_target(&format!("refs/heads/{branch}"));
        if let Some(left) = left.filter(|left| !self.repo.contains(tips.base, *left)) {
            let saved = archive::keep(self.repo, &self.run.name.key(), left)?;
            self.store.warn(format!("the commits of an earlier sync of {} are saved as {saved}", self.run.name));
        }
        if let Ok(unfinished) = Repo::open(&path) {
            location::refuse_other_clones(self.repo, &unfinished)?;
            if is_sync_worktree(&unfinished) {
                return Err(Error::refused(format!("{} has lost its branch {branch}", path.display()))
                    .hint(format!("run `git checkout -b {branch}` there, or remove the worktree")));
            }
            let _in_use = lock(&unfinished)?;
            registry::remove(&unfinished)?;
        }
        let repo = registry::add_on_branch(self.repo, &path, &branch, tips.base)?;
        let _in_use = lock(&repo)?;
        prepare::check_out(self.store, &repo)?;
        // What is wrong with `setup` may be just what the merge mends, and the merge is set up anew to be verified.
        if let Some(failure) = prepare::set_up(self.store, &runner(self.store, &repo), policy, timeout, watcher)? {
            self.store.warn(format!("{failure} in {}; its output is in {}", path.display(), failure.log.display()));
        }
        WorktreeProgress::update(&repo, |progress| progress.set_up = true)?;
        let note = SyncNote { tips: tips.clone(), conflicted: Vec::new(), handed_over: None };
        files::write_json(&note_path(&repo), &note)?;
        Ok(SyncWorktree { repo, name: self.run.name.clone(), branch, note })
    }
}

impl SyncWorktree {
    pub fn path(&self) -> &Path {
        self.repo.workdir().expect("it is a worktree")
    }

    pub fn tips(&self) -> &Tips {
        &self.note.tips
    }

    /// Keeps our other processes out for as long as it is held.
    pub fn lock(&self) -> Result<Lock> {
        lock(&self.repo)
    }

    /// Whether the base has got what this worktree was to bring it, or the default branch, at `default`, has dropped that.
    pub fn is_spent(&self, run: &Run, default: Oid) -> bool {
        let merged = self.note.tips.default;
        self.repo.contains(run.fork_point, merged) || !self.repo.contains(default, merged)
    }

    /// Merges in whichever of `tips` it lacks, and stops at the first conflict. A merge that is under way goes on.
    pub fn merge(&mut self, store: &Store, tips: &Tips) -> Result<()> {
        if is_merging(&self.repo) {
            return Ok(());
        }
        self.note.tips = tips.clone();
        files::write_json(&note_path(&self.repo), &self.note)?;
        for (name, tip) in [(&tips.base_name, tips.base), (&tips.default_name, tips.default)] {
            let conflicts = sync::merge_in(store, &self.repo, tip, name, &self.branch)?;
            let (records, others): (Vec<String>, Vec<String>) =
                conflicts.into_iter().partition(|path| ledger::contains(path));
            if self.repo.is_same_clone(&store.settings.plan) {
                records.iter().try_for_each(|path| self.keep_ours(path))?;
            }
            self.note.conflicted.extend(others);
            files::write_json(&note_path(&self.repo), &self.note)?;
            if !self.conflicts()?.is_empty() {
                break;
            }
            if is_merging(&self.repo) {
                self.repo.git_as_committer().args(["commit", "--quiet", "--no-verify", "--no-edit"]).run()?;
            }
        }
        Ok(())
    }

    /// For a file of the ledger, which the landing settles by rule whatever is in it here.
    fn keep_ours(&self, path: &str) -> Result<()> {
        match self.repo.file(self.head()?, path)? {
            Some(ours) => files::write(&self.path().join(path), ours)?,
            None => files::remove(&self.path().join(path))?,
        }
        self.repo.git().args(["update-index", "--add", "--remove", "--", path]).run()
    }

    fn head(&self) -> Result<Oid> {
        self.repo.ref_target("HEAD").ok_or_else(|| Error::refused(format!("{} has no commit", self.path().display())))
    }

    /// Whether it has, or is merging, anything of the default branch that the base lacks.
    pub fn has_begun(&self) -> Result<bool> {
        let Tips { base, default, .. } = self.note.tips;
        let fork = self.repo.merge_base(self.head()?, default);
        Ok(is_merging(&self.repo) || fork.is_some_and(|fork| !self.repo.contains(base, fork)))
    }

    /// Notes how it looks as a person gets it, unless they have had it before.
    pub fn note_handing_over(&mut self) -> Result<()> {
        if self.note.handed_over.is_none() {
            self.note.handed_over = Some(self.fingerprint()?);
        }
        files::write_json(&note_path(&self.repo), &self.note)
    }

    /// Whether the person who was given it has done more than look, run the tests, or abort the merge.
    pub fn has_been_worked_in(&self) -> Result<bool> {
        Ok(self.has_begun()? && self.note.handed_over != Some(self.fingerprint()?))
    }

    /// Of its commit, its conflicts and its tracked files.
    fn fingerprint(&self) -> Result<String> {
        let changes = self.repo.git().args(["diff-index", "--patch", "--binary", "HEAD", "--"]).text()?;
        Ok(fingerprint(format!("{} {:?} {changes}", self.head()?, self.conflicts()?)))
    }

    /// The files that git still counts as unmerged.
    pub fn conflicts(&self) -> Result<Vec<String>> {
        sync::conflicts_in(&self.repo)
    }

    /// The files that somebody has written here and not given to git.
    pub fn untracked(&self) -> Result<Vec<String>> {
        let work = leftovers::Leftover::work(&self.repo)?;
        Ok(work.into_iter().filter(|file| file.is_untracked()).map(|file| file.path).collect())
    }

    /// Commits what has been done here, and returns the head. A refusal says what is left to do.
    ///
    /// An agent's new files are part of its work. A person's are not until they are added.
    pub fn commit(&self, resolver: Resolver, policy: &Policy) -> Result<Oid> {
        let Tips { base_name, base, default_name, default } = &self.note.tips;
        let commit = WorkCommit {
            worktree: &self.repo,
            branch: &self.branch,
            task: &self.name,
            subject: &format!("Merge {default_name} into {base_name}"),
            body: "",
            policy,
            named_files: Vec::new(),
            target: *base,
            published: vec![*base, *default],
            conflicted: &self.note.conflicted,
        };
        match resolver {
            Resolver::Person => commit.run_for_tracked_files(),
            Resolver::Fleet => Ok(commit.run()?.head),
        }
    }

    /// What git alone makes of the commits that `head` merges, markers and all. The rest of `head` is the resolution.
    pub fn unresolved(&self, head: Oid) -> Result<Oid> {
        let Tips { base, default, .. } = self.note.tips;
        let [ours, theirs] = [base, default].map(|tip| self.repo.merge_base(head, tip).unwrap_or(tip));
        let tree = self.repo.merge_trees(ours, theirs)?.tree;
        self.repo.write_unsigned_commit(tree, &[ours, theirs], "The merge before it was resolved\n", crate::exec::now())
    }

    /// For [`super::restore`], which puts it back to a commit and shows that to a reviewer.
    pub fn checkout(&self) -> Checkout<'_> {
        Checkout { key: self.name.key(), branch: &self.branch }
    }

    /// [`Self::retire`], with a warning that says where its work is.
    pub fn retire_and_tell(self, store: &Store, policy: &Policy) -> Result<()> {
        let path = self.path().to_owned();
        if let Some(saved) = self.retire(store, policy)? {
            store.warn(format!("{} is removed; what was in it is saved as {saved}", path.display()));
        }
        Ok(())
    }

    /// Removes it. Returns the ref under which its commits and files are saved, if it has any of its own.
    pub fn retire(self, store: &Store, policy: &Policy) -> Result<Option<String>> {
        let Tips { base, default, .. } = self.note.tips;
        // The worktree's own git folder is about to go.
        let clone = Repo::open(self.repo.primary())?;
        let retirement = Retirement {
            store,
            repo: &clone,
            id: &self.name,
            branch: &self.branch,
            policy,
            may_archive: true,
            has_landed: &|commit| Ok(clone.contains(base, commit) || clone.contains(default, commit)),
        };
        retirement.run_unbound(&runner(store, &self.repo))
    }
}

fn note_path(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("delivery-sync.json")
}

fn runner<'a>(store: &Store, worktree: &'a Repo) -> Runner<'a> {
    let log_dir = logs::of_syncs(&store.settings.plan);
    Runner { repo: worktree, worker: None, task: None, log_dir, is_landing: false }
}

fn lock(worktree: &Repo) -> Result<Lock> {
    let path = worktree.require_workdir()?;
    registry::use_lock(worktree)?.ok_or_else(|| {
        Error::conflict(format!("another git-delivery process is using {}", path.display()))
            .hint("run the command again when that has ended")
    })
}
