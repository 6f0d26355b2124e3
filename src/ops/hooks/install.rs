//! Putting the shims in a clone's hooks folder, and taking them out.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use gix::bstr::ByteSlice;
use serde::Serialize;

use super::{Hook, chain, push};
use crate::base::{Result, text};
use crate::exec::{Lock, files};
use crate::git::Repo;
use crate::model::Caller;
use crate::workspace::hook_files::{active_folder, is_executable, is_shim};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hooks {
    /// Where git looks for hooks.
    pub folder: PathBuf,
    /// Why that folder is not ours to change. The user then adds [`Hook::line_to_add`].
    pub left_alone: Option<String>,
    pub hooks: Vec<HookState>,
    /// Earlier hooks that could not be put back, because others have taken their place, and shims that were edited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HookState {
    pub name: Hook,
    pub state: State,
    /// The earlier hook that the shim runs too.
    pub chained: Option<PathBuf>,
    /// The user has added lines to the shim, which may keep it from running ours.
    pub edited: bool,
}

crate::words! {
    State, "state" {
        Installed = "installed",
        /// The shim is from another version or path, or cannot be executed.
        Outdated = "outdated",
        /// Somebody else's hook has the line that calls ours.
        Called = "called",
        Missing = "missing",
    }
}

impl Hooks {
    /// Whether git runs all of our hooks.
    pub fn are_active(&self) -> bool {
        self.hooks.iter().all(|hook| matches!(hook.state, State::Installed | State::Called))
    }
}

fn shim(hook: Hook) -> Result<String> {
    let template = match hook {
        Hook::CommitMsg => include_str!("../../../hooks/commit-msg"),
        Hook::PreCommit => include_str!("../../../hooks/pre-commit"),
        Hook::PrePush => include_str!("../../../hooks/pre-push"),
    };
    let program = std::env::current_exe().context("could not find this program's path")?;
    let program = gix::path::to_unix_separators_on_windows(program.to_string_lossy().as_bytes().as_bstr()).to_string();
    Ok(template.replace("@PROGRAM@", &text::shell_quote(&program)))
}

/// The shim at `path` as it should be. Lines that the user has added to it stay.
fn updated_shim(hook: Hook, path: &Path) -> Result<String> {
    let fresh = shim(hook)?;
    let old = String::from_utf8_lossy(&files::read(path)?.unwrap_or_default()).into_owned();
    let program_line = |script: &str| script.lines().find(|line| line.starts_with("program=")).map(str::to_owned);
    let updated = program_line(&old).zip(program_line(&fresh)).map(|(then, now)| old.replacen(&then, &now, 1));
    let is_whole = |script: &String| fresh.lines().all(|line| script.split('\n').any(|own| own == line));
    Ok(updated.filter(is_whole).unwrap_or(fresh))
}

/// Keeps a copy of the shim at `path`, which is about to become `next` or to go, if the user would lose a line of theirs.
fn keep_edits(dir: &Path, hook: Hook, path: &Path, next: &str) -> Result<()> {
    let old = files::read(path)?.unwrap_or_default();
    let is_lost = |line: &[u8]| !line.starts_with(b"program=") && !next.lines().any(|kept| kept.as_bytes() == line);
    if old.lines().any(is_lost) { files::write(&chain::spare_place(dir, hook), old) } else { Ok(()) }
}

/// Our shim for `hook`: in its place, or where a later `pre-commit install` moved it and still runs it.
fn find_shim(dir: &Path, hook: Hook) -> Option<PathBuf> {
    let path = dir.join(hook.as_str());
    let path = if chain::is_pre_commits(&path) { path.with_extension("legacy") } else { path };
    is_shim(&path).then_some(path)
}

/// The folder that git uses, and why it is not ours to change.
fn folder(repo: &Repo) -> Result<(PathBuf, Option<String>)> {
    let own = repo.common_dir().join("hooks");
    let Some(configured) = repo.config("core.hooksPath") else {
        let shared = own.is_symlink().then(|| format!("{} is a link to a folder that may be shared", own.display()));
        return Ok((own, shared));
    };
    let used = active_folder(repo)?;
    // A relative path names another folder in each worktree.
    let is_own = used == own && Path::new(&configured).is_absolute();
    let reason = format!("`core.hooksPath` is {configured}, which other repositories or a hook manager may use");
    Ok((used, (!is_own).then_some(reason)))
}

pub fn status(repo: &Repo) -> Result<Hooks> {
    let (folder, left_alone) = folder(repo)?;
    let state = |&name: &Hook| {
        let Some(path) = find_shim(&folder, name) else {
            // Husky's folder holds only stubs, for the scripts one level up.
            let husky = folder.parent().filter(|_| folder.ends_with("_"));
            if !is_executable(&folder.join(name.as_str())) {
                return Ok(HookState { name, state: State::Missing, chained: None, edited: false });
            }
            let mut scripts = [&*folder].into_iter().chain(husky).flat_map(|dir| fs::read(dir.join(name.as_str())));
            let calls =
                |line: &[u8]| !line.trim().starts_with(b"#") && line.contains_str(format!("delivery hooks run {name}"));
            let state = if scripts.any(|script| script.lines().any(calls)) { State::Called } else { State::Missing };
            return Ok(HookState { name, state, chained: None, edited: false });
        };
        let script = updated_shim(name, &path)?;
        let edited = script != shim(name)?;
        let is_current = files::read(&path)? == Some(script.into_bytes()) && is_executable(&path);
        let chained = Some(chain::earlier(&folder, name)).filter(|earlier| is_executable(earlier));
        Ok(HookState { name, state: if is_current { State::Installed } else { State::Outdated }, chained, edited })
    };
    let hooks = Hook::ALL.iter().map(state).collect::<Result<_>>()?;
    Ok(Hooks { folder, left_alone, hooks, kept: Vec::new() })
}

/// Installs the shims for every worktree of the clone, unless [`Hooks::left_alone`] says why not.
pub fn install(repo: &Repo) -> Result<Hooks> {
    let _lock = lock(repo)?;
    push::note_old_history(repo)?;
    crate::hygiene::find_env_files(repo, &[])?;
    let before = status(repo)?;
    if before.left_alone.is_some() {
        return Ok(before);
    }
    let dir = &before.folder;
    for HookState { name, .. } in
        before.hooks.iter().filter(|hook| matches!(hook.state, State::Outdated | State::Missing))
    {
        let existing = find_shim(dir, *name);
        let path = existing.clone().unwrap_or_else(|| dir.join(name.as_str()));
        // Ready first, so that a full disk cannot leave the clone with no hook at all.
        let ready = dir.join(format!(".{name}.new"));
        let script = existing.as_ref().map_or_else(|| shim(*name), |path| updated_shim(*name, path))?;
        existing.iter().try_for_each(|path| keep_edits(dir, *name, path, &script))?;
        files::write(&ready, script)?;
        #[cfg(unix)]
        fs::set_permissions(&ready, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .with_context(|| format!("could not make {} executable", path.display()))?;
        if existing.is_none() && chain::is_there(&path) {
            chain::set_aside(dir, *name)?;
        }
        chain::rename(&ready, &path)?;
    }
    status(repo)
}

/// Removes the shims and puts the earlier hooks back as they were.
pub fn uninstall(repo: &Repo, caller: &Caller) -> Result<Hooks> {
    caller.refuse_agent("hooks uninstall")?;
    let _lock = lock(repo)?;
    // Whatever `core.hooksPath` has become since, this is where they were put.
    let dir = repo.common_dir().join("hooks");
    for &hook in Hook::ALL {
        let (own_place, earlier) = (dir.join(hook.as_str()), chain::earlier(&dir, hook));
        let Some(path) = find_shim(&dir, hook).or_else(|| (!chain::is_there(&own_place)).then(|| own_place.clone()))
        else {
            continue;
        };
        keep_edits(&dir, hook, &path, &shim(hook)?)?;
        if path != own_place && chain::is_pre_commits(&earlier) {
            // pre-commit has written its script afresh, and refuses to run itself.
            files::remove(&earlier)?;
        }
        if chain::is_there(&earlier) { chain::rename(&earlier, &path)? } else { files::remove(&path)? }
    }
    Ok(Hooks { kept: chain::tidy(&dir)?, ..status(repo)? })
}

/// Two installs at once could each set the other's shim aside as an earlier hook.
fn lock(repo: &Repo) -> Result<Lock> {
    Lock::acquire(&repo.state_dir().join("hooks.lock"))
}
