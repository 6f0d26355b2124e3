//! Whether a branch is fit to be an integration base.

use serde::Serialize;

use super::rewritten;
use crate::base::{Error, Oid, Result};
use crate::git::Repo;
use crate::model::journal::run::{Run, RunState};
use crate::model::record::Branch;
use crate::model::run;
use crate::model::{Snapshot, Transaction};
use crate::store::Store;
use crate::store::View;
use crate::store::work::Work;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    pub default: String,
    /// These two are null in read-only mode.
    pub base: Option<String>,
    pub fork_point: Option<Oid>,
}

/// Checks `base` in the repository we stand in; with no `base`, only that it can be read.
/// Without a `fork_point`, the one that a run recorded for this base counts.
pub fn preflight(store: &Store, base: Option<&str>, fork_point: Option<Oid>) -> Result<Preflight> {
    let snapshot = store.read(&View::Default)?;
    let work = Work::in_clone(store, &snapshot, store.settings.here.clone())?;
    let Some(base) = base else { return Ok(Preflight { default: work.default, base: None, fork_point: None }) };
    let base = base_name(&work, base)?;
    let recorded =
        snapshot.runs.iter().find(|run| run.base == base && run.state != RunState::Aborted).map(|run| run.fork_point);
    work.fetch(&[&base])?;
    let fork_point = check(&work, &base, fork_point.or(recorded))?;
    Ok(Preflight { default: work.default, base: Some(base), fork_point: Some(fork_point) })
}

/// The plain name of the branch that `spelling` means, unless that is one which cannot be a base.
pub fn base_name(work: &Work<'_>, spelling: &str) -> Result<String> {
    let remotes = work.repo().config_subsections("remote");
    let mut name = spelling.strip_prefix("refs/").unwrap_or(spelling);
    name = name.strip_prefix("heads/").or_else(|| name.strip_prefix("remotes/")).unwrap_or(name);
    name = remotes.iter().find_map(|remote| name.strip_prefix(remote.as_str())?.strip_prefix('/')).unwrap_or(name);
    let another = "name a branch of its own, such as integration/NAME";
    // Letter case is ignored, as a file system that ignores it would.
    if [work.default.as_str(), "HEAD", "@"]
        .into_iter()
        .chain(remotes.iter().map(String::as_str))
        .any(|default| default.eq_ignore_ascii_case(name))
    {
        return Err(Error::refused(format!(
            "`{spelling}` stands for the default branch, which cannot be an integration base"
        ))
        .hint(another));
    }
    let is_branch = work.heads.get(name).or_else(|| work.repo().ref_target(&format!("refs/heads/{name}"))).is_some();
    if spelling.starts_with("refs/tags/") || (!is_branch && work.repo().resolve_commit(spelling).is_some()) {
        return Err(Error::refused(format!("`{spelling}` is a tag or a commit, and not a branch")).hint(another));
    }
    if Branch::parse(name).is_some() {
        return Err(Error::refused(format!("`{spelling}` is the name of a record branch")).hint(another));
    }
    Repo::check_branch_name(name).map(|()| name.to_owned())
}

/// What `start` and `merge` apply inside a run. The base and the default branch must have been fetched.
pub fn check_run(snapshot: &Snapshot, work: &Work<'_>) -> Result<()> {
    snapshot
        .run
        .as_ref()
        .map_or(Ok(()), |run| check(work, &base_name(work, &run.base)?, Some(run.fork_point)).map(drop))
}

/// A task's branch may have merged the default branch. Landing it moves the run's fork point, which is then recorded.
pub fn follow_fork(snapshot: &Snapshot, work: &Work<'_>, new_base: Oid, transaction: &mut Transaction) -> Result<()> {
    let Some((run, default)) =
        snapshot.run.as_ref().zip(work.heads.get(&work.default)).filter(|(run, default)| run.fork_point != *default)
    else {
        return Ok(());
    };
    work.fetch(&[&work.default])?;
    if let Some(fork_point) =
        work.repo().merge_base(new_base, default).filter(|fork| work.repo().contains(*fork, run.fork_point))
    {
        let subject = format!("the run {} now has the default branch up to {}", run.name, fork_point.short());
        transaction.join(run::change(snapshot, &Run { fork_point, ..run.clone() }, subject)?);
    }
    Ok(())
}

/// The point at which `base` forks from the default branch.
fn check(work: &Work<'_>, base: &str, expected: Option<Oid>) -> Result<Oid> {
    let repo = work.repo();
    let tip = work.heads.get(base).or_else(|| repo.ref_target(&format!("refs/heads/{base}")));
    let tip = tip.ok_or_else(|| {
        Error::refused(format!("there is no branch {}", work.origin().describe(base)))
            .hint("make one with `git delivery run start NAME`")
    })?;
    let default = work.heads.get(&work.default);
    if let Some((expected, default)) = expected.zip(default)
        && rewritten::is_dropped(repo, expected, tip, default)
    {
        let made = format!("{base} was made from {} at {}", work.default, expected.short());
        return Err(
            Error::refused(format!("{made}, and that branch has been rewritten since")).hint(rewritten::WAYS_ON)
        );
    }
    let fork = default.and_then(|default| repo.merge_base(tip, default)).ok_or_else(|| {
        Error::refused(format!("{base} shares no history with {}", work.default))
            .hint("choose another base; a shallow clone may need `git fetch --unshallow`")
    })?;
    match expected.filter(|expected| *expected != fork) {
        None => Ok(fork),
        Some(expected) => Err(Error::refused(format!(
            "{base} forks from {} at {}, not at the recorded {}; it may be a stale base from an earlier run",
            work.default,
            fork.short(),
            expected.short()
        ))
        .hint("if the default branch was merged into it by hand, record that with `git delivery run sync`")),
    }
}
