//! The tracked files that a piece of work has removed. A new file that stands for one of them has only been moved, and
//! leaving it out of the commit would delete it from the project.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;

use gix::bstr::ByteSlice;

use crate::base::{Oid, Result};
use crate::git::Repo;

/// An edit that comes with a move may add this much, beyond doubling the file.
const GROWTH_BYTES: u64 = 4096;

pub(super) struct RemovedFile {
    pub path: String,
    pub blob: Oid,
}

pub(super) struct RemovedFiles<'a> {
    worktree: &'a Repo,
    /// By their names without the ending.
    by_stem: HashMap<String, Vec<RemovedFile>>,
}

fn stem(path: &str) -> String {
    Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn name(path: &str) -> Option<&OsStr> {
    Path::new(path).file_name()
}

/// How many of the innermost folders of two paths have the same names.
pub(super) fn shared_folders(one: &str, other: &str) -> usize {
    one.rsplit('/').zip(other.rsplit('/')).skip(1).take_while(|(one, other)| one == other).count()
}

impl<'a> RemovedFiles<'a> {
    /// What `base` has, and the worktree's index or files lack.
    pub fn since(worktree: &'a Repo, base: Oid) -> Result<Self> {
        let diff = ["diff-index", "-z", "--raw", "--no-renames", "--diff-filter=D", "--ignore-submodules"];
        let fields = worktree.git().args(diff).arg(base.to_string()).fields()?;
        let mut by_stem: HashMap<String, Vec<RemovedFile>> = HashMap::new();
        // The summary has two modes, and then the old content's ID.
        for [summary, path] in fields.as_chunks().0 {
            let blob = summary.split(' ').nth(2).and_then(|id| id.parse().ok());
            by_stem.entry(stem(path)).or_default().extend(blob.map(|blob| RemovedFile { path: path.clone(), blob }));
        }
        Ok(Self { worktree, by_stem })
    }

    /// Those with the name of `path`, in other folders. A file that was only untracked has not moved.
    pub fn namesakes(&self, path: &str) -> impl Iterator<Item = &RemovedFile> {
        let alike = self.by_stem.get(&stem(path)).into_iter().flatten();
        alike.filter(move |old| name(&old.path) == name(path) && old.path != path)
    }

    /// Each path, and what is left of it without its first folder, its first two, and so on.
    pub fn path_endings(&self) -> impl Iterator<Item = &str> {
        self.by_stem.values().flatten().flat_map(|RemovedFile { path, .. }| {
            path.match_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([path.as_str()])
        })
    }

    /// Whether a namesake had just this `content`, whatever the checkout has done to its line endings.
    pub fn has_unchanged(&self, path: &str, content: impl FnOnce() -> Vec<u8>) -> bool {
        let mut namesakes = self.namesakes(path).peekable();
        let Some(content) = namesakes.peek().map(|_| content()) else { return false };
        namesakes.any(|old| self.worktree.blob(old.blob).is_ok_and(|old| old.lines().eq(content.lines())))
    }

    /// Those of the new files, given with their sizes, that each take the place of a removed one. A move may edit a file
    /// and change its ending. Where several could stand for one, it is the one whose folders are most like its own.
    pub fn successors<'p>(&self, files: impl Iterator<Item = (&'p str, u64)>) -> Vec<&'p str> {
        let mut candidates: HashMap<String, Vec<(usize, &str)>> = HashMap::new();
        for (path, size) in files {
            let is_near =
                |old: &&RemovedFile| self.worktree.size(old.blob).is_ok_and(|old| size <= 2 * old + GROWTH_BYTES);
            let mut alike: Vec<&RemovedFile> = self.by_stem.get(&stem(path)).into_iter().flatten().collect();
            alike.sort_by_cached_key(|old| std::cmp::Reverse(shared_folders(&old.path, path)));
            if let Some(old) = alike.into_iter().find(is_near) {
                candidates.entry(stem(path)).or_default().push((shared_folders(&old.path, path), path));
            }
        }
        let best = |(stem, mut new): (String, Vec<(usize, &'p str)>)| {
            new.sort_by_key(|(likeness, path)| (std::cmp::Reverse(*likeness), path.len()));
            new.into_iter().take(self.by_stem[&stem].len()).map(|(_, path)| path)
        };
        candidates.into_iter().flat_map(best).collect()
    }
}
