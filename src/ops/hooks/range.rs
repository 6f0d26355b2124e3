//! Applying the rules to a range that the user names.

use super::Standard;
use super::push::holds_records;
use crate::base::{Error, Result};
use crate::hygiene::{self, HygieneReport, Normalized, Range};
use crate::local::WorktreeProgress;
use crate::model::plan::Id;

/// Checks `revisions`, or else the commits of `HEAD` that are not merged.
pub fn check_range(standard: &Standard, run: Option<Id>, revisions: Option<&str>) -> Result<HygieneReport> {
    let repo = &standard.repo;
    let range = match (revisions, repo.ref_target("HEAD")) {
        (Some(revisions), _) => Range::parse(repo, revisions)?,
        (None, Some(head)) if !repo.current_branch().is_some_and(|branch| holds_records(repo, &branch, head)) => {
            Range::new(head, standard.merged(run)?)
        }
        (None, _) => Range::default(),
    };
    hygiene::check_outgoing(repo, &range, &standard.policy)
}

/// Normalizes the unmerged commits of the branch that `revisions` ends at, or else of the current one.
pub fn normalize_range(
    standard: &Standard,
    run: Option<Id>,
    revisions: Option<&str>,
    dry_run: bool,
) -> Result<Normalized> {
    let (repo, revisions) = (&standard.repo, revisions.unwrap_or("HEAD"));
    let Range { tips, mut known } = Range::parse(repo, revisions)?;
    let names = repo.git().args(["rev-parse", "--symbolic-full-name", revisions, "--"]).text()?;
    let branch = names.lines().find_map(|name| name.strip_prefix("refs/heads/"));
    let (Some(branch), [tip]) = (branch, &tips[..]) else {
        return Err(Error::usage(format!("`{revisions}` does not end at a branch, so there is none to move"))
            .hint("finish any rebase, switch to the branch, and run `git delivery normalize`"));
    };
    if holds_records(repo, branch, *tip) {
        return Err(Error::refused(format!("{branch} is a record branch, and those are never rewritten"))
            .hint("name a branch of code"));
    }
    known.extend(standard.merged(run)?);
    known.extend(WorktreeProgress::read(repo)?.base);
    hygiene::normalize(repo, branch, &known, &standard.policy, dry_run)
}
