//! Making a merge follow the `.gitattributes` of what is merged into.
//!
//! `git merge-tree` reads them from the working tree, which may be behind or on another branch. Git before 2.43 cannot be
//! told to read them from a commit.

use std::path::Path;

use anyhow::Context;
use gix::bstr::ByteSlice;
use tempfile::TempDir;

use super::Repo;
use crate::base::{Oid, Result};
use crate::exec::files;

const FILE: &str = ".gitattributes";

impl Repo {
    /// A folder with those attribute files of `ours` that bear on its merge with `theirs`. `None` if the working tree
    /// has the same ones.
    pub(super) fn attributes_folder(&self, ours: Oid, theirs: Oid) -> Result<Option<TempDir>> {
        let mut wanted = Vec::new();
        self.find_attributes("", [Some(self.commit(ours)?.tree), Some(self.commit(theirs)?.tree)], &mut wanted)?;
        let is_on_disk = |(path, content): &(String, Vec<u8>)| {
            let on_disk = self.workdir().and_then(|workdir| std::fs::read(workdir.join(path)).ok());
            on_disk.unwrap_or_default().lines().eq(content.lines())
        };
        if wanted.iter().all(is_on_disk) {
            return Ok(None);
        }
        let folder = TempDir::new().context("could not make a temporary folder")?;
        for (path, content) in &wanted {
            files::write(&folder.path().join(path), content)?;
        }
        #[cfg(unix)]
        if let Some(workdir) = self.workdir() {
            link_the_rest(workdir, folder.path(), wanted.iter().map(|(path, _)| path.trim_end_matches(FILE)))
                .context("could not fill a temporary folder")?;
        }
        Ok(Some(folder))
    }

    /// Adds our file, empty if there is none, for `folder` and for each folder in it at which the two trees differ.
    fn find_attributes(&self, folder: &str, trees: [Option<Oid>; 2], found: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
        let [ours, theirs] = trees.map(|tree| tree.and_then(|tree| self.subtrees(tree).ok()).unwrap_or_default());
        let file = trees[0].and_then(|tree| self.child(tree, FILE).ok()?).filter(|it| !it.is_tree && !it.is_link);
        // Only git fetches what a partial clone lacks.
        let read = |id: Oid| self.blob(id).or_else(|_| self.git().args(["cat-file", "blob", &id.to_string()]).bytes());
        found.push((format!("{folder}{FILE}"), file.map(|file| read(file.id)).transpose()?.unwrap_or_default()));
        let names = ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name)));
        // A tree can be made to hold a name such as `..`, which would lead out of the folder.
        for name in names.filter(|name| Path::new(name).file_name().is_some_and(|plain| plain == name.as_str())) {
            let trees = [ours.get(name).copied(), theirs.get(name).copied()];
            if trees[0] != trees[1] {
                self.find_attributes(&format!("{folder}{name}/"), trees, found)?;
            }
        }
        Ok(())
    }
}

/// Links all else that `workdir` has in `folders` into `copy`, since a merge driver may be a script of the project.
#[cfg(unix)]
fn link_the_rest<'a>(workdir: &Path, copy: &Path, folders: impl Iterator<Item = &'a str>) -> std::io::Result<()> {
    for folder in folders {
        for entry in std::fs::read_dir(workdir.join(folder)).into_iter().flatten().flatten() {
            let link = copy.join(folder).join(entry.file_name());
            if !link.exists() {
                std::os::unix::fs::symlink(entry.path(), link)?;
            }
        }
    }
    Ok(())
}
