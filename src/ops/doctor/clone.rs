//! This machine: its git, and what has been installed or left behind in the clone.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::{Check, Diagnosis, Level, Repair};
use crate::base::{Oid, Result, text};
use crate::exec::files;
use crate::git::Repo;
use crate::local::Binding;
use crate::model::Snapshot;
use crate::model::hold::{self, Holder};
use crate::ops::hooks::{self, State};
use crate::ops::refspecs;
use crate::ops::retire::finished_worktrees;
use crate::store::Origin;
use crate::store::Store;

const OLDEST_GIT: [u32; 2] = [2, 39];
/// Git holds a ref's lock for milliseconds.
const STALE_LOCK: Duration = Duration::from_secs(600);

pub(super) fn git_version(repo: &Repo) -> Result<Vec<Diagnosis>> {
    let said = repo.git().arg("version").text()?;
    let version = said.trim_start_matches("git version ");
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    let [major, minor] = OLDEST_GIT;
    Ok(vec![if numbers[..] >= OLDEST_GIT[..] {
        Check::Git.ok(version)
    } else {
        Check::Git.finds(Level::Error, format!("{version} is too old"), format!("install git {major}.{minor} or later"))
    }])
}

/// Hooks are the user's choice, so `--fix` only mends a set that was installed.
pub(super) fn hooks(repo: &Repo) -> Result<Vec<Diagnosis>> {
    let without_hooks = worktrees_without_hooks(repo)?;
    if !without_hooks.is_empty() {
        return Ok(without_hooks);
    }
    let status = hooks::status(repo)?;
    if status.are_active() {
        if let Some(hook) = status.hooks.iter().find(|hook| hook.edited) {
            let message =
                format!("{} has lines that somebody added, which may keep it from checking anything", hook.name);
            let fix = "read them, or run `git delivery hooks uninstall` and then `git delivery hooks install`";
            return Ok(vec![Check::Hooks.finds(Level::Warning, message, fix)]);
        }
        return Ok(vec![Check::Hooks.ok(format!("active in {}", status.folder.display()))]);
    }
    let faulty = || status.hooks.iter().filter(|hook| matches!(hook.state, State::Outdated | State::Missing));
    let faults = text::list(faulty().map(|hook| format!("{} is {}", hook.name, hook.state)));
    let install = "run `git delivery hooks install`";
    Ok(vec![match &status.left_alone {
        _ if status.hooks.iter().all(|hook| hook.state == State::Missing) => {
            Check::Hooks.finds(Level::Note, "not installed, so commits are first checked by `submit`", install)
        }
        Some(reason) => {
            let lines = text::list(faulty().map(|hook| format!("`{}`", hook.name.line_to_add())));
            Check::Hooks.finds(Level::Warning, format!("{faults}; {reason}"), format!("add to those hooks {lines}"))
        }
        None => Check::Hooks.finds(Level::Warning, faults, install).repaired_by(Repair::InstallHooks),
    }])
}

/// A relative `core.hooksPath` names another folder in each worktree, and git says nothing where that is missing.
fn worktrees_without_hooks(repo: &Repo) -> Result<Vec<Diagnosis>> {
    let Some(folder) = repo.config("core.hooksPath") else { return Ok(Vec::new()) };
    let source = repo.users_folder().join(&folder);
    let mut findings = Vec::new();
    for (path, _) in Binding::all(repo)? {
        let target = path.join(&folder);
        let lacks = |hook: &PathBuf| hook.file_name().is_some_and(|name| !target.join(name).exists());
        let hooks = files::list(&source).unwrap_or_default();
        if !hooks.is_empty() && hooks.iter().all(lacks) {
            let message = format!("git runs no hook in {}, which has none in {folder}", path.display());
            let fix = format!(
                "set `core.hooksPath` to an absolute path, or run `mkdir -p {target} && cp -R {}/. {target}`",
                text::shell_quote(&source.to_string_lossy()),
                target = text::shell_quote(&target.to_string_lossy())
            );
            findings.push(Check::Hooks.finds(Level::Warning, message, fix));
        }
    }
    Ok(findings)
}

/// Lock files that a crashed git left on the branches of the clone, or of a store on this machine.
pub(super) fn locks(origin: &Origin) -> Result<Vec<Diagnosis>> {
    let mut git_dirs = vec![origin.repo.common_dir(), origin.source().common_dir()];
    git_dirs.dedup();
    let names = ["refs", "reftable", "HEAD.lock", "packed-refs.lock"];
    let mut paths: Vec<PathBuf> = git_dirs.iter().flat_map(|dir| names.map(|name| dir.join(name))).collect();
    let mut findings = Vec::new();
    while let Some(path) = paths.pop() {
        let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
        if path.is_dir() {
            paths.extend(files::list(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "lock") && age() > Some(STALE_LOCK) {
            let path = path.display().to_string();
            let fix = format!("once no git is running there, run `rm {}`", text::shell_quote(&path));
            findings.push(Check::Locks.finds(
                Level::Error,
                format!("{path} is stale, and stops every write that needs it"),
                fix,
            ));
        }
    }
    Ok(Check::Locks.or_ok(findings, "none is stale on this machine"))
}

pub(super) fn worktrees(store: &Store, snapshot: &Snapshot) -> Result<Vec<Diagnosis>> {
    let (graph, finished) = (&snapshot.plan()?.graph, finished_worktrees(store)?);
    let retire = |id: &crate::model::plan::Id| {
        let (message, fix) =
            (format!("{id} is finished, and still has a worktree"), format!("run `git delivery retire {id}`"));
        Check::Worktrees.finds(Level::Warning, message, fix).repaired_by(Repair::Retire(id.clone()))
    };
    let mut findings: Vec<Diagnosis> = finished.iter().map(retire).collect();
    let clones = graph.repositories.iter().filter_map(|repository| store.settings.work(graph, repository).ok());
    for repo in clones.map(|repo| (repo.common_dir().to_owned(), repo)).collect::<BTreeMap<_, _>>().values() {
        for (path, Binding { id, worker, epoch, .. }) in Binding::all(repo)? {
            let holder = Holder { id: id.to_string(), worker, epoch };
            if let Some(ended) = hold::fence(snapshot, &holder).err().filter(|_| !finished.contains(&id)) {
                let path = path.display().to_string();
                let fix =
                    format!("keep any work that you need, then run `git worktree remove {}`", text::shell_quote(&path));
                findings.push(Check::Worktrees.finds(
                    Level::Note,
                    format!("{path} is left over: {}", ended.message),
                    fix,
                ));
            }
        }
        // Not repaired: the folder may be on a disk that is not mounted, or have been moved.
        let fields = repo.git().args(["worktree", "list", "--porcelain", "-z"]).fields()?;
        for worktree in
            fields.split(String::is_empty).filter(|fields| fields.iter().any(|field| field.starts_with("prunable")))
        {
            findings.push(Check::Worktrees.finds(
                Level::Warning,
                format!("the {} is registered, but its folder is gone", worktree[0]),
                "if it was moved, run `git worktree repair NEW_PATH`; otherwise run `git worktree prune`",
            ));
        }
    }
    Ok(Check::Worktrees.or_ok(findings, "none is left over"))
}

pub(super) fn refs(origin: &Origin, tracking: Option<Diagnosis>) -> Result<Vec<Diagnosis>> {
    let (repo, mut findings) = (&origin.repo, Vec::from_iter(tracking));
    let remotes = repo.config_subsections("remote").into_iter();
    let stores: Vec<PathBuf> =
        remotes.filter_map(|name| Some(Origin::open(repo.clone(), Some(name), None).ok()?.state_dir())).collect();
    let is_in_use =
        |name: &str| name.split_once('/').is_some_and(|(store, _)| stores.iter().any(|dir| dir.ends_with(store)));
    let private = repo.refs_under("refs/delivery/")?;
    let unused: Vec<String> =
        private.iter().filter(|(name, _)| !is_in_use(name)).map(|(name, _)| format!("refs/delivery/{name}")).collect();
    if !unused.is_empty() {
        let message = format!("what was fetched from a former remote is still held by {}", text::list(&unused));
        findings.push(
            Check::Refs
                .finds(Level::Warning, message, "delete each with `git update-ref -d`")
                .repaired_by(Repair::DeleteRefs(unused)),
        );
    }
    findings.extend(broken_refs(repo, private.iter().filter(|(name, _)| is_in_use(name))));
    if !refspecs::ours(repo).is_empty() {
        let message = "an earlier `init` wrote negative refspecs, which stop libgit2 and go-git from using this clone";
        findings.push(
            Check::Refs.finds(Level::Warning, message, "run `git delivery init`").repaired_by(Repair::RemoveRefspecs),
        );
    }
    for folder in ["refs/delivery-archive/", "refs/delivery-backup/"] {
        let saved = repo.refs_under(folder)?.iter().len();
        findings.extend((saved > 0).then(|| {
            let fix =
                format!("see `git for-each-ref {folder}`, and drop what you no longer need with `git update-ref -d`");
            Check::Refs.finds(
                Level::Note,
                format!("saved work is held by {} under {folder}", text::count(saved, "ref")),
                fix,
            )
        }));
    }
    Ok(Check::Refs.or_ok(findings, "none is left over"))
}

/// Private refs are a cache, so one whose objects are missing can simply go.
fn broken_refs<'a>(repo: &Repo, private: impl Iterator<Item = (&'a str, Oid)>) -> Option<Diagnosis> {
    let broken = private.filter(|(_, tip)| !repo.is_connected(*tip, Some("refs/delivery/*")));
    let broken: Vec<String> = broken.map(|(name, _)| format!("refs/delivery/{name}")).collect();
    let message = format!("objects are missing from {}, which stops `git gc`", text::list(&broken));
    let finding = Check::Refs.finds(Level::Error, message, "delete each with `git update-ref -d`");
    (!broken.is_empty()).then(|| finding.repaired_by(Repair::DeleteRefs(broken)))
}
