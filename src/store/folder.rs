//! A tree with something derived from each file, brought up to date by reading only what changed.

use std::collections::HashMap;

use compact_str::{CompactString, format_compact};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Origin;
use super::cache::Cache;
use crate::base::{Oid, Result};
use crate::git::Repo;

#[derive(Serialize, Deserialize)]
pub(super) struct Folder<T> {
    /// The root comes first.
    dirs: Vec<Dir<T>>,
}

#[derive(Serialize, Deserialize)]
struct Dir<T> {
    /// Empty, or ending in `/`.
    path: CompactString,
    tree: Oid,
    files: Vec<(CompactString, Oid, T)>,
    subdirs: Vec<(CompactString, Oid)>,
}

impl<T: Serialize + DeserializeOwned> Folder<T> {
    /// Fills `memo` from the cache file `name`, if it is empty.
    pub fn warm<'a>(memo: &'a mut Option<Self>, cache: &Cache, name: &str) -> &'a mut Self {
        memo.get_or_insert_with(|| cache.load(name).unwrap_or(Self { dirs: Vec::new() }))
    }

    /// Each file by its path from the root.
    pub fn files(&self) -> impl Iterator<Item = (&str, &T)> {
        self.dirs.iter().flat_map(|dir| &dir.files).map(|(path, _, value)| (path.as_str(), value))
    }

    /// Becomes the tree `root`, calling `derive` for each blob that is new at its path. True if anything changed.
    pub fn update(
        &mut self,
        origin: &Origin,
        repo: &Repo,
        root: Option<Oid>,
        derive: impl Fn(Oid) -> Result<T>,
    ) -> Result<bool> {
        if self.dirs.first().map(|dir| dir.tree) == root {
            return Ok(false);
        }
        let mut old: HashMap<CompactString, Dir<T>> = self.dirs.drain(..).map(|dir| (dir.path.clone(), dir)).collect();
        let mut pending: Vec<(CompactString, Oid)> =
            root.map(|root| (CompactString::default(), root)).into_iter().collect();
        let mut dirs = Vec::new();
        while let Some((path, tree)) = pending.pop() {
            let dir = match old.remove(&path) {
                Some(dir) if dir.tree == tree => dir,
                before => {
                    origin.fill(repo, &[tree])?;
                    let (subdirs, blobs): (Vec<_>, Vec<_>) =
                        repo.tree(tree)?.into_iter().partition(|entry| entry.is_tree);
                    let mut known: HashMap<Oid, T> =
                        before.into_iter().flat_map(|dir| dir.files).map(|(_, blob, value)| (blob, value)).collect();
                    origin.fill(
                        repo,
                        &blobs.iter().map(|blob| blob.id).filter(|blob| !known.contains_key(blob)).collect::<Vec<_>>(),
                    )?;
                    let files = blobs.into_iter().map(|blob| {
                        Ok((
                            format_compact!("{path}{}", blob.name),
                            blob.id,
                            known.remove(&blob.id).map_or_else(|| derive(blob.id), Ok)?,
                        ))
                    });
                    let subdirs = subdirs
                        .into_iter()
                        .map(|subdir| (format_compact!("{path}{}/", subdir.name), subdir.id))
                        .collect();
                    Dir { files: files.collect::<Result<_>>()?, subdirs, path, tree }
                }
            };
            pending.extend(dir.subdirs.iter().rev().cloned());
            dirs.push(dir);
        }
        self.dirs = dirs;
        Ok(true)
    }
}
