//! What each commit of a range brings in, for the checks that need more than the commits to decide.

use anyhow::Context;
use gix::bstr::BString;

use super::changes::{DeletedFile, FileChanges};
use super::commits::Range;
use super::objects::Objects;
use super::text_files::attributes;
use crate::base::{Oid, Result};
use crate::git::Repo;

/// What a commit changes. `files` and `gitlinks` are those that differ from all its parents.
pub struct Additions {
    pub commit: Oid,
    pub parents: Vec<Oid>,
    pub tree: Oid,
    pub files: Vec<Addition>,
    /// Each `id` here is a commit of another repository.
    pub gitlinks: Vec<Addition>,
    /// The files that any parent has and the commit lacks.
    pub deleted: Vec<DeletedFile>,
}

pub struct Addition {
    pub path: BString,
    pub id: Oid,
    /// No parent has anything at this path.
    pub is_new: bool,
}

/// Each commit comes after its parents.
pub fn additions(repo: &Repo, range: &Range) -> Result<Vec<Additions>> {
    let objects = Objects::new(repo);
    let mut all = Vec::new();
    for (commit, _) in range.commits(&objects)? {
        let action = || format!("could not read commit {commit}");
        let object = objects.gix.find_commit(commit.0).with_context(action)?;
        let decoded = object.decode().with_context(action)?;
        let (tree, parents): (Oid, Vec<Oid>) = (Oid(decoded.tree()), decoded.parents().map(Oid).collect());
        let changes = FileChanges::of(&objects, tree, parents.iter().copied())?;
        let deleted = changes.deleted;
        let mut additions = Additions { commit, parents, tree, files: Vec::new(), gitlinks: Vec::new(), deleted };
        for change in changes.written {
            let list = if change.is_gitlink { &mut additions.gitlinks } else { &mut additions.files };
            list.push(Addition { path: change.path, id: change.blob, is_new: change.before.is_empty() });
        }
        all.push(additions);
    }
    Ok(all)
}

/// Whether the `.gitattributes` files of `tree` hand `path` to Git LFS.
pub fn is_in_lfs(repo: &Repo, tree: Oid, path: &BString) -> Result<bool> {
    let states = attributes(&Objects::new(repo), tree, path.as_ref(), &["filter"])?;
    Ok(states.iter().any(|state| state.as_ref().as_bstr().is_some_and(|filter| filter == "lfs")))
}
