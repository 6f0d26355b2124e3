//! `diff`: what a task or a run changes, without the ledger's files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempDir;

use crate::base::{Error, Oid, Result, text};
use crate::exec::files;
use crate::git::{Git, Repo};
use crate::land::contribution::Contribution;
use crate::land::rewritten;
use crate::local::WorktreeProgress;
use crate::model::journal::run::RunState;
use crate::model::plan::{Id, Key, ledger};
use crate::model::record::Record;
use crate::model::state::{Stage, TaskState};
use crate::model::{Caller, Snapshot};
use crate::ops::worktree::worktree_in;
use crate::store::work::Work;
use crate::store::{Store, View};

pub struct DiffRequest {
    /// `None` is the caller's task, else the run.
    pub name: Option<String>,
    pub run: Option<Id>,
}

/// The two sides, fetched and ready for git.
pub struct Comparison {
    pub from: Oid,
    /// `None` is the files of a worktree in which the task is being built.
    pub to: Option<Oid>,
    repo: Repo,
    /// Holds a copy of that worktree's index, in which new files are marked so that git shows them.
    scratch: Option<TempDir>,
    has_ledger: bool,
}

pub fn run(store: &Store, caller: &Caller, request: &DiffRequest) -> Result<Comparison> {
    let own = caller.bound.as_ref().filter(|_| request.run.is_none()).map(|bound| &bound.id);
    match request.name.as_ref().or(own) {
        Some(name) => of_task(store, &store.read(&View::RunOf(Key::of(name)))?, name),
        None => of_run(store, &store.read(&caller.run(request.run.clone()).map_or(View::OpenRun, View::Run))?),
    }
}

fn of_run(store: &Store, snapshot: &Snapshot) -> Result<Comparison> {
    let Some(run) = &snapshot.run else {
        let open: Vec<&Id> =
            snapshot.runs.iter().filter(|run| run.state == RunState::Open).map(|run| &run.name).collect();
        return Err(match open.first() {
            Some(first) => Error::usage(format!("several runs are open: {}", text::list(&open)))
                .hint(format!("name one, as in `git delivery diff --run {first}`")),
            None => Error::refused("no run is open").hint("name a task, as in `git delivery diff ID`"),
        });
    };
    let work = Work::in_repository(store, snapshot, &run.repository)?;
    let (tip, _) = work.tips()?;
    Comparison::since_parting(&work, rewritten::upstream(snapshot, run, &work)?, tip)
}

fn of_task(store: &Store, snapshot: &Snapshot, name: &str) -> Result<Comparison> {
    let task = snapshot.plan()?.graph.resolve(name)?;
    let state = TaskState::of(snapshot, task);
    let nothing = || {
        Error::refused(format!("{} has no changes that this clone can show: {}", state.id(), state.reason()))
            .hint(format!("see `git delivery show {}`", state.id()))
    };
    let record = state.record().ok_or_else(nothing)?;
    let work = Work::of(store, snapshot, task)?;
    let branch = work.branch_of(snapshot, task)?;
    let target = work.fetch(&[&branch])?;
    let repo = work.repo();

    if let Some(merge) = record.merged.as_ref().filter(|_| !record.state.is_held()) {
        work.fetch_history()?;
        if repo.has(merge.head) && repo.has(merge.onto) {
            return Comparison::since_parting(&work, merge.onto, merge.head);
        }
        // After a squash, only the clones that saw the branch have its head.
        if let Some(last) = Contribution::all(repo, &record, target)?.pop() {
            return Ok(Comparison::between(&work, last.before, last.commit.id));
        }
    }
    if matches!(state.stage, Stage::Building | Stage::ChangesRequested | Stage::Blocked | Stage::Parked)
        && let Some(worktree) = worktree_of(store, repo, &record)?
        && let Some(head) = worktree.ref_target("HEAD")
    {
        return Comparison::since_parting(&work, target, head)?.up_to_files_of(worktree);
    }
    let recorded = record.handoff.head.as_ref().and_then(|head| head.parse().ok());
    let local = repo.ref_target(&format!("refs/heads/{branch}"));
    let heads = [state.head, work.heads.get(&branch), local, recorded];
    let head = heads.into_iter().flatten().find(|head| repo.has(*head)).ok_or_else(nothing)?;
    Comparison::since_parting(&work, target, head)
}

/// The worktree of the record's own epoch, if it is on this machine and has its files.
fn worktree_of(store: &Store, repo: &Repo, record: &Record) -> Result<Option<Repo>> {
    let Some((worktree, _)) = worktree_in(store, repo, &record.into())? else { return Ok(None) };
    Ok(WorktreeProgress::read(&worktree)?.checked_out.then_some(worktree))
}

/// Git goes by an index's date to notice a file that was edited in the same second as it was checked out.
fn copy_with_date(original: &Path, copy: &Path) -> io::Result<()> {
    let (mut original, mut copy) = (File::open(original)?, File::create(copy)?);
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

impl Comparison {
    fn between(work: &Work<'_>, from: Oid, to: Oid) -> Self {
        Self { from, to: Some(to), repo: work.repo().clone(), scratch: None, has_ledger: work.separate.is_none() }
    }

    /// What `tip` has added since it parted from `target`.
    fn since_parting(work: &Work<'_>, target: Oid, tip: Oid) -> Result<Self> {
        let from = work.repo().merge_base(target, tip).ok_or_else(|| {
            Error::refused(format!("{} and {} have no commit in common", target.short(), tip.short()))
                .hint("in a shallow clone, run `git fetch --unshallow`")
        })?;
        Ok(Self::between(work, from, tip))
    }

    fn up_to_files_of(self, worktree: Repo) -> Result<Self> {
        let scratch = TempDir::new().context("could not make a temporary folder")?;
        let (original, copy) = (worktree.git_dir().join("index"), scratch.path().join("index"));
        copy_with_date(&original, &copy).with_context(|| format!("could not copy {}", original.display()))?;
        let comparison = Self { to: None, repo: worktree, scratch: Some(scratch), ..self };
        comparison.git().args(["add", "--intent-to-add", "--ignore-removal", "--sparse", "."]).run()?;
        Ok(comparison)
    }

    fn index(&self) -> Option<PathBuf> {
        Some(self.scratch.as_ref()?.path().join("index"))
    }

    fn git(&self) -> Git {
        match self.index() {
            Some(index) => self.repo.git().env("GIT_INDEX_FILE", index),
            None => self.repo.git(),
        }
    }

    /// Where this process stands in its checkout, if that is of the compared clone and git will find the same folder.
    fn own_subfolder(&self) -> Option<PathBuf> {
        let here = Repo::here().ok().filter(|here| here.is_same_clone(&self.repo))?;
        let subfolder = files::canonical(".".as_ref()).strip_prefix(here.workdir()?).ok()?.to_owned();
        self.repo.workdir()?.join(&subfolder).is_dir().then_some(subfolder)
    }

    /// `git diff` of the two sides. `options` are git's own, and may end with paths, which start at our own folder.
    pub fn command(&self, options: &[String]) -> Git {
        let sides = [Some(self.from), self.to].into_iter().flatten().map(|side| side.to_string());
        let without_ledger = self.has_ledger.then(|| format!(":(top,exclude){}/", ledger::DIR));
        self.git()
            .arg("-C")
            .arg(self.own_subfolder().unwrap_or_default())
            .arg("diff")
            .args(sides)
            .args(options)
            .args(without_ledger)
    }

    /// The same as plain text.
    pub fn patch(&self, options: &[String]) -> Result<String> {
        let plain = ["--no-color", "--no-ext-diff"].map(str::to_owned);
        Ok(String::from_utf8_lossy(&self.command(&[&plain, options].concat()).bytes()?).into_owned())
    }
}
