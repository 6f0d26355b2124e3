//! What a commit, or the index, changes.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Context;
use gix::bstr::BString;
use gix::diff::tree::recorder::Change as Recorded;
use gix::diff::tree::{Recorder, State};
use gix::objs::TreeRefIter;
use gix::objs::tree::EntryMode;

use super::objects::Objects;
use crate::base::{Error, Oid, Result};
use crate::git::{Git, Repo};

pub(super) struct FileChange {
    pub path: BString,
    pub blob: Oid,
    /// `blob` is then no blob, but a commit of another repository.
    pub is_gitlink: bool,
    /// What each parent had at this path.
    pub before: Vec<Oid>,
}

pub struct DeletedFile {
    pub path: BString,
    pub blob: Oid,
}

#[derive(Default)]
pub(super) struct FileChanges {
    /// Files that were added or changed.
    pub written: Vec<FileChange>,
    /// Once for each parent that had the file. Its content may have only moved.
    pub deleted: Vec<DeletedFile>,
}

impl FileChanges {
    /// What a commit of `tree` changes. A merge answers only for what differs from all of its `parents`.
    pub fn of(objects: &Objects<'_>, tree: Oid, parents: impl Iterator<Item = Oid>) -> Result<Self> {
        let mut each = parents.map(|parent| {
            let old =
                objects.gix.find_commit(parent.0).ok().and_then(|commit| commit.tree_id().ok()).ok_or_else(|| {
                    Error::usage(format!(
                        "cannot tell what a commit changes: this clone lacks its parent {}",
                        parent.short()
                    ))
                    .hint("fetch the history with `git fetch --unshallow`")
                })?;
            Self::between(objects, Oid(old.detach()), tree)
        });
        let mut changes = each.next().unwrap_or_else(|| Self::between(objects, objects.repo.empty_tree(), tree))?;
        for other in each {
            let Self { written, deleted } = other?;
            let mut before: HashMap<_, _> = written.into_iter().map(|change| (change.path, change.before)).collect();
            changes
                .written
                .retain_mut(|change| before.remove(&change.path).map(|old| change.before.extend(old)).is_some());
            changes.deleted.extend(deleted);
        }
        Ok(changes)
    }

    fn between(objects: &Objects<'_>, old: Oid, new: Oid) -> Result<Self> {
        Self::between_trees_here(objects, old, new).or_else(|_| {
            // Git fetches the trees that a treeless clone lacks as it compares them; gix does not.
            objects.repo.changed_paths(old, new)?;
            Self::between_trees_here(objects, old, new)
        })
    }

    fn between_trees_here(objects: &Objects<'_>, old: Oid, new: Oid) -> Result<Self> {
        let action = || format!("could not compare trees {old} and {new}");
        let trees =
            [objects.gix.find_tree(old.0).with_context(action)?, objects.gix.find_tree(new.0).with_context(action)?];
        let [old, new] = trees.each_ref().map(|tree| TreeRefIter::from_bytes(&tree.data, objects.gix.object_hash()));
        let mut recorder = Recorder::default();
        gix::diff::tree(old, new, State::default(), &objects.gix.objects, &mut recorder).with_context(action)?;
        let mut changes = Self::default();
        let file = |mode: EntryMode, id| mode.is_blob_or_symlink().then_some(Oid(id));
        for change in recorder.records {
            let (path, old, new) = match change {
                Recorded::Addition { entry_mode, oid, path, .. } => (path, None, Some((entry_mode, Oid(oid)))),
                Recorded::Deletion { entry_mode, oid, path, .. } => (path, file(entry_mode, oid), None),
                Recorded::Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => {
                    (path, file(previous_entry_mode, previous_oid), Some((entry_mode, Oid(oid))))
                }
            };
            match new.filter(|(mode, _)| !mode.is_tree()) {
                Some((mode, blob)) if old != Some(blob) => {
                    let before = old.into_iter().collect();
                    changes.written.push(FileChange { path, blob, is_gitlink: mode.is_commit(), before });
                }
                Some(_) => {}
                None => changes.deleted.extend(old.map(|blob| DeletedFile { path, blob })),
            }
        }
        Ok(changes)
    }
}

/// The tree of the index that is being committed, which a hook's environment names.
///
/// Before most commits git has written that tree already and noted it in the index, which saves starting git.
pub(super) fn staged_tree(repo: &Repo) -> Result<Oid> {
    let path = std::env::var_os("GIT_INDEX_FILE").map_or_else(|| repo.git_dir().join("index"), PathBuf::from);
    // Starting threads takes longer than reading most indexes.
    let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
    let index = gix::index::File::at(path, repo.gix().object_hash(), true, options).ok();
    let noted = index.as_ref().and_then(|index| index.tree()).filter(|tree| tree.num_entries.is_some());
    match noted.map(|tree| Oid(tree.id)).filter(|tree| repo.has(*tree)) {
        Some(tree) => Ok(tree),
        None => Git::inherited().arg("write-tree").text()?.parse().map_err(Error::io),
    }
}
