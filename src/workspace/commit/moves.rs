//! The tracked files that a piece of work has removed. A new file that stands for one of them has only been moved, and
//! leaving it out of the commit would delete it from the project.

use std::collections::HashMap;
use std::path::Path;

use gix::bstr::ByteSlice;

use crate::base::{Oid, Result};
use crate::git::Repo;

pub(super) struct RemovedFiles<'a> {
    worktree: &'a Repo,
    /// Each with its path and content, by its name without the ending.
    by_stem: HashMap<String, Vec<(String, Oid)>>,
}

fn stem(path: &str) -> String {
    Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl<'a> RemovedFiles<'a> {
    /// What `base` has and the worktree's files lack.
    pub fn since(worktree: &'a Repo, base: Oid) -> Result<Self> {
        let diff = ["diff-index", "-z", "--raw", "--no-renames", "--diff-filter=D", "--ignore-submodules"];
        let fields = worktree.git().args(diff).arg(base.to_string()).fields()?;
        let mut by_stem: HashMap<String, Vec<(String, Oid)>> = HashMap::new();
        // The summary has two modes, and then the old content's ID.
        for [summary, path] in fields.as_chunks().0 {
            let blob = summary.split(' ').nth(2).and_then(|id| id.parse().ok());
            by_stem.entry(stem(path)).or_default().extend(blob.map(|blob| (path.clone(), blob)));
        }
        Ok(Self { worktree, by_stem })
    }

    /// The path from which the file at `path` was moved with its name and its `content`.
    pub fn origin_of(&self, path: &str, content: impl FnOnce() -> Vec<u8>) -> Option<&str> {
        let has_its_name = |(old, _): &&(String, Oid)| Path::new(old).file_name() == Path::new(path).file_name();
        let mut namesakes = self.by_stem.get(&stem(path))?.iter().filter(has_its_name).peekable();
        let content = namesakes.peek().map(|_| content())?;
        // The checkout may have changed its line endings.
        let is_same = |blob: Oid| self.worktree.blob(blob).is_ok_and(|old| old.lines().eq(content.lines()));
        namesakes.find(|(_, blob)| is_same(*blob)).map(|(old, _)| old.as_str())
    }

    /// Those of `paths` that take the place of no removed file. A move may edit each file, and change its ending. Where
    /// several could stand for one, it is the one whose path ends most like it.
    pub fn unmatched<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Vec<&'p str> {
        let mut by_stem: HashMap<String, Vec<&str>> = HashMap::new();
        paths.for_each(|path| by_stem.entry(stem(path)).or_default().push(path));
        let mut unmatched = Vec::new();
        for (stem, mut new) in by_stem {
            let old = self.by_stem.get(&stem).map_or(&[][..], Vec::as_slice);
            if new.len() > old.len() {
                let likeness = |path: &str| old.iter().map(|(old, _)| shared_folders(old, path)).max();
                new.sort_by_cached_key(|path| (likeness(path), std::cmp::Reverse(path.len())));
                unmatched.extend(&new[..new.len() - old.len()]);
            }
        }
        unmatched
    }

    pub fn count(&self) -> usize {
        self.by_stem.values().map(Vec::len).sum()
    }
}

/// How many of the innermost folders of two paths have the same names.
fn shared_folders(one: &str, other: &str) -> usize {
    one.rsplit('/').zip(other.rsplit('/')).skip(1).take_while(|(one, other)| one == other).count()
}
