//! What a worktree holds that its `HEAD` does not.

use std::path::{Path, PathBuf};

use anyhow::Context;
use gix::bstr::{BString, ByteSlice};

use super::generated::{is_generated, is_generated_file};
use crate::base::Result;
use crate::git::{Repo, as_git_prints};

/// Paths from the top of the worktree. One that ends in `/` stands for a whole folder.
#[derive(Debug, Default)]
pub struct WorktreeStatus {
    /// Tracked paths that differ from `HEAD`, in the index or on disk.
    pub changed: Vec<String>,
    /// These keep their exact bytes, since the files are moved and copied.
    pub untracked: Vec<BString>,
    pub ignored: Vec<BString>,
}

impl WorktreeStatus {
    /// Of a submodule it tells only whether it is at another commit.
    pub fn of(worktree: &Repo) -> Result<Self> {
        let lines = worktree
            .git()
            .args(["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=normal", "--ignored=matching", "--ignore-submodules=dirty"])
            .raw_fields()?;
        let mut status = Self::default();
        for line in lines.iter().filter(|line| !is_only_unnormalized(worktree, line)) {
            let (code, path) = line.split_at(3);
            match code {
                b"?? " => status.untracked.push(path.into()),
                b"!! " => status.ignored.push(path.into()),
                _ => status.changed.push(path.to_str_lossy().into_owned()),
            }
        }
        Ok(status)
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.untracked.is_empty() && self.ignored.is_empty()
    }
}

/// Whether this `line` of `git status --porcelain` is about a file that [has only the wrong line endings](has_old_line_endings).
pub(super) fn is_only_unnormalized(worktree: &Repo, line: &[u8]) -> bool {
    line.strip_prefix(b" M ").is_some_and(|path| has_old_line_endings(worktree, &path.to_str_lossy()))
}

/// Whether the file is just as `HEAD` has it, with CRLF. If a rule has asked for LF since, git calls it changed.
pub(super) fn has_old_line_endings(worktree: &Repo, path: &str) -> bool {
    let compare = || {
        let committed = worktree.entry(worktree.ref_target("HEAD")?, path, |_| Ok(())).ok()??;
        let path = worktree.workdir()?.join(path);
        let on_disk = gix::index::fs::Metadata::from_path_no_follow(&path).ok()?;
        if on_disk.len() != worktree.size(committed.id).ok()? || on_disk.is_executable() != committed.is_executable {
            return None;
        }
        let content = worktree.blob(committed.id).ok()?;
        Some(content.contains_str("\r\n") && std::fs::read(path).ok()? == content)
    };
    compare() == Some(true)
}

/// The files and links that some paths of a [`WorktreeStatus`] stand for.
#[derive(Debug, Default)]
pub struct Expanded {
    /// From the top of the worktree.
    pub files: Vec<PathBuf>,
    /// Dependencies and build output, which are not looked into.
    pub generated: Vec<String>,
}

/// Lists what is in each folder of `paths`. Links are not followed.
pub fn expand(workdir: &Path, paths: &[BString]) -> Result<Expanded> {
    expand_until(workdir, paths, is_generated)
}

/// Whether a path, from the top of a worktree and as git prints it, is output and need not be looked into.
type IsOutput = fn(&Path, &str) -> bool;

/// As [`expand`], with another test for what is output.
pub(super) fn expand_until(workdir: &Path, paths: &[impl AsRef<[u8]>], is_output: IsOutput) -> Result<Expanded> {
    let mut expanded = Expanded::default();
    let mut folders = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let name = path.to_str_lossy();
        if is_output(workdir, &name) {
            expanded.generated.push(name.into_owned());
        } else if name.ends_with('/') {
            folders.push(path.to_path_lossy().into_owned());
        } else {
            expanded.files.push(path.to_path_lossy().into_owned());
        }
    }
    walk(workdir, folders, expanded, is_output)
}

/// Lists what is in `folder`, with paths from there.
pub(super) fn expand_all(folder: &Path) -> Result<Expanded> {
    walk(folder, vec![PathBuf::new()], Expanded::default(), is_generated)
}

fn walk(workdir: &Path, mut folders: Vec<PathBuf>, mut expanded: Expanded, is_output: IsOutput) -> Result<Expanded> {
    while let Some(folder) = folders.pop() {
        let action = || format!("could not list {}", workdir.join(&folder).display());
        for entry in std::fs::read_dir(workdir.join(&folder)).with_context(action)? {
            let entry = entry.with_context(action)?;
            let path = folder.join(entry.file_name());
            let kind = entry.file_type().with_context(action)?;
            let name = as_git_prints(&path);
            if kind.is_dir() {
                let name = name + "/";
                if is_output(workdir, &name) { expanded.generated.push(name) } else { folders.push(path) }
            } else if is_generated_file(&name) {
                expanded.generated.push(name);
            } else if kind.is_file() || kind.is_symlink() {
                expanded.files.push(path);
            }
        }
    }
    expanded.files.sort();
    Ok(expanded)
}
