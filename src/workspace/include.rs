//! Copying ignored files from the user's checkout into a new worktree.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;

use super::generated::is_generated;
use crate::base::{Error, Result};
use crate::exec::files;
use crate::git::{Git, Repo};

/// Patterns in the syntax of `.gitignore`.
const LIST: &str = ".worktreeinclude";

/// The user's checkout's list, which need not be committed, else the worktree's own.
pub(super) fn list(worktree: &Repo) -> Option<PathBuf> {
    let places = [worktree.users_checkout()?, worktree.workdir()?];
    places.into_iter().map(|place| place.join(LIST)).find(|list| list.is_file())
}

/// The untracked files of the user's checkout that `.worktreeinclude` names.
pub(super) fn listed_files(worktree: &Repo) -> Result<Vec<String>> {
    let Some(list) = list(worktree) else { return Ok(Vec::new()) };
    Git::at(worktree.users_folder())
        .args(["ls-files", "-z", "--others", "--ignored", "--exclude-from"])
        .arg(list)
        .fields()
}

/// Those of [`listed_files`] that no build has made.
pub(super) fn listed_sources(worktree: &Repo) -> Result<Vec<String>> {
    Ok(sources_among(worktree, listed_files(worktree)?))
}

pub(super) fn sources_among(worktree: &Repo, mut paths: Vec<String>) -> Vec<String> {
    paths.retain(|path| !is_generated(worktree.users_folder(), path));
    paths
}

/// The untracked files in the user's checkout's hooks folder, if `core.hooksPath` names one in each worktree.
/// Husky keeps its stubs there, and without them git runs no hook and says nothing.
pub(super) fn hook_files(worktree: &Repo) -> Result<Vec<String>> {
    let (Some(folder), Some(checkout)) = (worktree.config("core.hooksPath"), worktree.users_checkout()) else {
        return Ok(Vec::new());
    };
    let is_inside =
        Path::new(&folder).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !is_inside || !checkout.join(&folder).is_dir() {
        return Ok(Vec::new());
    }
    // Husky's stubs are ignored by a file among them, which has to come first.
    let listing = ["--literal-pathspecs", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
    let paths = Git::at(checkout).args(listing).arg(&folder).fields()?;
    for rules in paths.iter().filter(|path| path.ends_with("/.gitignore")) {
        copy_unless_present(worktree, rules)?;
    }
    Ok(paths)
}

/// Copies those of `paths` that the worktree lacks and ignores. One that it does not ignore could get committed.
pub(super) fn copy(worktree: &Repo, paths: &[String]) -> Result<()> {
    ignored(worktree, paths)?.iter().try_for_each(|path| copy_unless_present(worktree, path))
}

/// Like [`copy`], and replaces what an earlier call copied.
pub(super) fn refresh(worktree: &Repo, paths: &[String]) -> Result<()> {
    for path in ignored(worktree, paths)? {
        let target = worktree.require_workdir()?.join(&path);
        if version(&target) != version(&worktree.users_folder().join(&path)) {
            files::remove(&target)?;
            copy_unless_present(worktree, &path)?;
        }
    }
    Ok(())
}

fn version(path: &Path) -> Option<(u64, std::time::SystemTime)> {
    let file = path.symlink_metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

fn ignored(worktree: &Repo, paths: &[String]) -> Result<Vec<String>> {
    let workdir = worktree.require_workdir()?;
    // Git lists a repository inside the checkout as a folder. That may be another worktree, so it is left out.
    let candidates = paths.iter().filter(|path| !path.ends_with('/') && has_room(workdir, path));
    let input: String = candidates.map(|path| format!("./{path}\0")).collect();
    if input.is_empty() {
        return Ok(Vec::new());
    }
    let finished = worktree.git().args(["check-ignore", "-z", "--stdin"]).input(input).finish()?;
    if !matches!(finished.code(), Some(0 | 1)) {
        return Err(Error::io(format!("git check-ignore failed: {}", Git::complaint(&finished))));
    }
    let output = String::from_utf8_lossy(&finished.stdout);
    Ok(output.split_terminator('\0').map(|path| path.trim_start_matches("./").to_owned()).collect())
}

/// False if the commit has a file or a link where `path` needs a folder. A link could lead out of the worktree.
fn has_room(workdir: &Path, path: &str) -> bool {
    let mut folders = path.match_indices('/').map(|(slash, _)| workdir.join(&path[..slash]));
    folders.all(|folder| folder.symlink_metadata().map_or(true, |found| found.is_dir()))
}

fn copy_unless_present(worktree: &Repo, path: &str) -> Result<()> {
    let workdir = worktree.require_workdir()?;
    let (source, target) = (worktree.users_folder().join(path), workdir.join(path));
    if target.symlink_metadata().is_ok() || !has_room(workdir, path) {
        return Ok(());
    }
    match copy_file(&source, &target) {
        // A build in the user's checkout may remove files meanwhile.
        Err(_) if source.symlink_metadata().is_err() => Ok(()),
        copied => Ok(copied.with_context(|| format!("could not copy {} to {}", source.display(), target.display()))?),
    }
}

/// Copies a file with its mode and time, or a link as a link. It shares the file's blocks where the disk can.
pub(super) fn copy_file(source: &Path, target: &Path) -> io::Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;
    let original = source.symlink_metadata()?;
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    if original.is_symlink() {
        return symlink(fs::read_link(source)?, target);
    }
    // Under another name first, so that a copy which was cut short is never taken for the file.
    let partial = target.with_added_extension("delivery-partial");
    let _ = fs::remove_file(&partial);
    reflink_copy::reflink_or_copy(source, &partial)?;
    fs::set_permissions(&partial, original.permissions())?;
    // Build tools compare times, so a copied cache is of use only with its own. Not every system allows this.
    let _ = fs::File::open(&partial).and_then(|copy| copy.set_modified(original.modified()?));
    fs::rename(&partial, target)
}
