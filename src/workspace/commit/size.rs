//! Which new files a commit must do without to fit the size rule.

use std::collections::BTreeMap;

use crate::base::Result;
use crate::git::Repo;

/// In bytes, by path.
pub(super) type Sizes<'a> = BTreeMap<&'a str, u64>;

/// What LFS stores is small in the commit.
pub(super) fn discount_lfs(worktree: &Repo, sizes: &mut Sizes<'_>) -> Result<()> {
    let input: String = sizes.keys().flat_map(|path| [path, "\0"]).collect();
    let filters = worktree.git().args(["check-attr", "-z", "--stdin", "filter"]).input(input);
    for answer in filters.fields()?.chunks_exact(3).filter(|answer| answer[2] == "lfs") {
        if let Some(size) = sizes.get_mut(answer[0].as_str()) {
            *size = 0;
        }
    }
    Ok(())
}

/// Picks files so that the others are within both limits. Folders are judged from the innermost outwards, so that a
/// folder of generated files does not take the sources beside it along.
pub(super) fn over_the_limit<'a>(sizes: &Sizes<'a>, max_files: usize, max_bytes: u64) -> Vec<&'a str> {
    let parent = |path: &'a str| path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in sizes.keys() {
        folders.entry(parent(path)).or_default().push(path);
    }
    let mut dropped = Vec::new();
    // A folder sorts after the folders that contain it.
    while let Some((folder, mut files)) = folders.pop_last() {
        if files.len() > max_files {
            dropped.append(&mut files);
        }
        files.sort_by_key(|path| sizes[path]);
        let mut bytes: u64 = files.iter().map(|path| sizes[path]).sum();
        while let Some(largest) = files.pop_if(|_| bytes > max_bytes) {
            bytes -= sizes[largest];
            dropped.push(largest);
        }
        if !folder.is_empty() {
            folders.entry(parent(folder)).or_default().append(&mut files);
        }
    }
    dropped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dropped(files: &[(&'static str, u64)]) -> Vec<&'static str> {
        let mut dropped = over_the_limit(&files.iter().copied().collect(), 3, 100);
        dropped.sort_unstable();
        dropped
    }

    #[test]
    fn only_the_folder_or_the_files_that_break_a_limit_go() {
        assert!(dropped(&[("a", 50), ("b/c", 49), ("b/d", 1)]).is_empty());
        assert_eq!(dropped(&[("core", 101), ("a.rs", 5)]), ["core"]);
        assert_eq!(dropped(&[("x/a", 60), ("y/b", 50), ("c", 5)]), ["x/a"]);
        let crowded = [("w/a.rs", 1), ("w/gen/1", 1), ("w/gen/2", 1), ("w/gen/x/3", 1), ("w/gen/x/4", 1)];
        assert_eq!(dropped(&crowded), ["w/gen/1", "w/gen/2", "w/gen/x/3", "w/gen/x/4"]);
    }
}
