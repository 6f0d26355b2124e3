//! `verify`: the policy's check, on the working tree or on each commit of the branch.

use anyhow::Context;
use serde::Serialize;

use crate::base::{Error, Oid, Result};
use crate::exec::Progress;
use crate::model::Authority;
use crate::model::Caller;
use crate::model::plan::Id;
use crate::store::Store;
use crate::store::View;
use crate::store::work::Work;
use crate::workspace::commands::{CommandName, PolicyCommand, Runner, Verdict, Watcher};
use crate::workspace::logs;
use crate::workspace::pinned_verify::{self, PinnedVerify};
use crate::workspace::scratch::{self, Check};
use crate::workspace::{registry, restore};

#[derive(Debug, Default)]
pub struct Verify {
    /// Check each commit that the target lacks, instead of the working tree.
    pub each: bool,
    pub run: Option<Id>,
}

#[derive(Debug, Serialize)]
pub struct Verified {
    pub passed: bool,
    /// With `--each`, the commits that were checked, oldest first.
    pub commits: Vec<Oid>,
}

pub fn run(store: &Store, caller: &Caller, request: &Verify, watcher: Watcher<'_>) -> Result<Verified> {
    let here = &store.settings.here;
    if caller.authority() == Authority::Agent
        && !request.each
        && let Some(pinned) = pinned_verify::read(here)?
    {
        return run_pinned(store, caller, &pinned, watcher);
    }
    let task = store.binding().map(|binding| &binding.id);
    let (view, log_dir) = match task {
        Some(task) => (View::RunOf(task.key()), logs::of_task(&store.settings.plan, &task.key())),
        None => (caller.run(request.run.clone()).into(), here.git_dir().join("delivery-logs")),
    };
    let snapshot = store.read(&view)?;
    snapshot.plan()?;
    let policy = &snapshot.policy;
    let command = policy.verify.as_ref().ok_or_else(|| {
        Error::invalid("the merged policy has no `verify` command")
            .hint("merge one into .delivery/policy.json, such as \"verify\": [\"cargo\", \"test\"]")
    })?;
    let worker = caller.optional_worker();
    let runner = Runner { repo: here, worker: worker.as_ref(), task: task.map(Id::as_str), log_dir, is_landing: false };
    let check = |commit| Check::warm(&runner, commit, policy);
    // Held to keep `retire` away. Under an agent of the fleet, the fleet has it.
    let _in_use = registry::use_lock(here)?;

    if !request.each {
        let step = PolicyCommand { name: CommandName::Verify, command, timeout: Some(policy.time_limit(None)) };
        let verdict = match scratch::stand_in_for_sparse(here)? {
            Some(commit) => check(commit).run(watcher)?,
            None => run_here(&runner, &step, caller, watcher)?,
        };
        require_pass(verdict, "")?;
        return Ok(Verified { passed: true, commits: Vec::new() });
    }

    let target = Work::in_clone(store, &snapshot, here.clone())?.fetch(&[])?;
    let listing = here.git().args(["rev-list", "--topo-order", "--reverse", &format!("{target}..HEAD")]).text()?;
    let commits: Vec<Oid> = listing.lines().filter_map(|commit| commit.parse().ok()).collect();
    for &commit in &commits {
        let name = format!("{} ({})", commit.short(), here.commit(commit)?.subject());
        watcher(Progress::News(format!("verifying {name}")))?;
        require_pass(check(commit).run(watcher)?, &format!(" on {name}"))?;
    }
    Ok(Verified { passed: true, commits })
}

fn run_here(runner: &Runner<'_>, step: &PolicyCommand<'_>, caller: &Caller, watcher: Watcher<'_>) -> Result<Verdict> {
    let mut run = || runner.run_in_slot(step, || Ok(runner.repo.clone()), watcher);
    // A person may be editing files while the tests run.
    if caller.authority() == Authority::Agent { restore::around_tests(runner.repo, run) } else { run() }
}

fn require_pass(verdict: Verdict, place: &str) -> Result<()> {
    match verdict.into_failure()? {
        Some(failure) => {
            Err(Error::refused(format!("{failure}{place}")).hint(format!("its output is in {}", failure.log.display())))
        }
        None => Ok(()),
    }
}

/// For an agent of the fleet, which may be in a sandbox where neither the plan can be read nor a log be kept.
fn run_pinned(store: &Store, caller: &Caller, pinned: &PinnedVerify, watcher: Watcher<'_>) -> Result<Verified> {
    let here = &store.settings.here;
    let log_dir = tempfile::tempdir().context("could not make a folder for the log of `verify`")?;
    let worker = caller.optional_worker();
    let task = store.binding().map(|binding| binding.id.as_str());
    let runner =
        Runner { repo: here, worker: worker.as_ref(), task, log_dir: log_dir.path().to_owned(), is_landing: false };
    let step = PolicyCommand { name: CommandName::Verify, command: &pinned.command, timeout: Some(pinned.timeout) };
    match run_here(&runner, &step, caller, watcher)?.into_failure()? {
        Some(failure) => Err(Error::refused(failure.to_string())),
        None => Ok(Verified { passed: true, commits: Vec::new() }),
    }
}
