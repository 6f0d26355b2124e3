//! What a commit, or the index, changes.

use std::collections::HashMap;

use gix::bstr::{BString, ByteSlice};
use gix::diff::tree::recorder::Change as Recorded;
use gix::diff::tree::{Recorder, State};
use gix::objs::TreeRefIter;

use crate::base::{Context, Error, Oid, Result};
use crate::git::{Git, Repo};

pub(super) struct Change {
    pub path: BString,
    pub blob: Oid,
    /// What each parent had at this path.
    pub before: Vec<Oid>,
}

#[derive(Default)]
pub(super) struct Changes {
    /// Files that were added or changed.
    pub written: Vec<Change>,
    /// The contents of deleted files, which may have only moved.
    pub deleted: Vec<Oid>,
}

impl Changes {
    /// What the commit with `tree` changes, given the trees of its parents.
    pub fn between(repo: &Repo, parents: &[Oid], tree: Oid) -> Result<Self> {
        Self::against_each(repo, parents, |parent| {
            let action = || format!("compare trees {parent} and {tree}");
            let [old, new] = [parent, tree].map(|id| repo.gix().find_tree(id.0).context(action));
            let (old, new, hash) = (old?, new?, repo.gix().object_hash());
            let [old, new] = [&old, &new].map(|tree| TreeRefIter::from_bytes(&tree.data, hash));
            let mut recorder = Recorder::default();
            gix::diff::tree(old, new, State::default(), &repo.gix().objects, &mut recorder).context(action)?;
            let mut changes = Self::default();
            for change in recorder.records {
                let file = |mode: gix::objs::tree::EntryMode, id| mode.is_blob_or_symlink().then_some(Oid(id));
                match change {
                    Recorded::Addition { entry_mode, oid, path, .. } => changes.add(path, None, file(entry_mode, oid)),
                    Recorded::Deletion { entry_mode, oid, path, .. } => changes.add(path, file(entry_mode, oid), None),
                    Recorded::Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => {
                        changes.add(path, file(previous_entry_mode, previous_oid), file(entry_mode, oid));
                    }
                }
            }
            Ok(changes)
        })
    }

    /// What the index being committed changes. Git is asked, since it skips unchanged folders and reads every format.
    pub fn staged(repo: &Repo) -> Result<Self> {
        let merged = crate::process::files::read(&repo.git_dir().join("MERGE_HEAD"))?.unwrap_or_default();
        let parents: Vec<Oid> =
            repo.ref_target("HEAD").into_iter().chain(merged.lines().filter_map(Oid::from_hex)).collect();
        Self::against_each(repo, &parents, |parent| {
            let diff = ["diff-index", "--cached", "--raw", "-z", "--no-renames", "--ita-invisible-in-index"];
            let listing = Git::inherited().args(diff).args([&parent.to_string(), "--"]).bytes()?;
            let (mut fields, mut changes) = (listing.split_str("\0"), Self::default());
            while let Some((status, path)) = fields.next().zip(fields.next()) {
                let [old_mode, new_mode, old, new, _] = status[1..].split_str(" ").collect::<Vec<_>>()[..] else {
                    return Err(Error::io(format!(
                        "could not read git's list of staged files at `{}`",
                        status.as_bstr()
                    )));
                };
                let file = |mode: &[u8], id| Oid::from_hex(id).filter(|id| mode != b"160000" && !id.0.is_null());
                changes.add(path.into(), file(old_mode, old), file(new_mode, new));
            }
            Ok(changes)
        })
    }

    fn add(&mut self, path: BString, old: Option<Oid>, new: Option<Oid>) {
        match new {
            Some(blob) if old != new => self.written.push(Change { path, blob, before: old.into_iter().collect() }),
            Some(_) => {}
            None => self.deleted.extend(old),
        }
    }

    /// A merge answers only for what differs from all of its parents.
    fn against_each(repo: &Repo, parents: &[Oid], compare: impl Fn(Oid) -> Result<Self>) -> Result<Self> {
        let mut changes = compare(parents.first().copied().unwrap_or_else(|| repo.empty_tree()))?;
        for parent in parents.iter().skip(1) {
            let other = compare(*parent)?;
            let mut before: HashMap<_, _> =
                other.written.into_iter().map(|change| (change.path, change.before)).collect();
            changes
                .written
                .retain_mut(|change| before.remove(&change.path).map(|old| change.before.extend(old)).is_some());
            changes.deleted.extend(other.deleted);
        }
        Ok(changes)
    }
}

/// In a partial clone, git fetches a blob that is missing.
pub(super) fn read_blob(repo: &Repo, id: Oid) -> Result<Vec<u8>> {
    repo.blob(id).or_else(|_| repo.git().args(["cat-file", "blob", &id.to_string()]).bytes())
}
