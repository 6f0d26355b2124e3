//! Merging without a working tree.

use super::{Git, Repo};
use crate::base::{Error, Oid, Result};
use crate::exec::files;

#[derive(Clone, Debug)]
pub struct MergedTree {
    /// It has conflict markers in each of `conflicts`.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// The commits that a merge under way in this worktree brings in.
    pub fn merge_heads(&self) -> Result<Vec<Oid>> {
        let file = files::read(&self.git_dir().join("MERGE_HEAD"))?.unwrap_or_default();
        Ok(file.split(u8::is_ascii_whitespace).filter_map(Oid::from_hex).collect())
    }

    /// Makes the next commit a merge with `heads` that is offered `message`, or with none an ordinary one.
    pub fn set_merge_heads(&self, heads: &[Oid], message: &str) -> Result<()> {
        let lines: String = heads.iter().map(|head| format!("{head}\n")).collect();
        for (name, content) in [("MERGE_HEAD", lines.as_str()), ("MERGE_MSG", message)] {
            let path = self.git_dir().join(name);
            if heads.is_empty() { files::remove(&path) } else { files::write(&path, content) }?;
        }
        Ok(())
    }

    /// It follows the `.gitattributes` of `ours`, as `git merge` does.
    pub fn merge_trees(&self, ours: Oid, theirs: Oid) -> Result<MergedTree> {
        // Where we have not moved since they forked there is nothing to merge, and no process to start.
        if self.contains(theirs, ours) {
            return Ok(MergedTree { tree: self.commit(theirs)?.tree, conflicts: Vec::new() });
        }
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let attributes = self.attributes_folder(ours, theirs)?;
        let git = attributes.as_ref().map_or_else(|| self.git(), |folder| self.git_with_files_in(folder.path()));
        let finished = git.args(merge).args([ours.to_string(), theirs.to_string()]).finish()?;
        let output = String::from_utf8_lossy(&finished.stdout);
        let mut fields = output.split_terminator('\0');
        let (tree, mut conflicts) =
            (fields.next().and_then(|tree| tree.parse().ok()), fields.map(str::to_owned).collect::<Vec<_>>());
        // Some conflicts, such as one over a renamed folder, name no file.
        if finished.code() == Some(1) && conflicts.is_empty() {
            conflicts.push("the layout of folders".to_owned());
        }
        match (finished.code(), tree) {
            (Some(0 | 1), Some(tree)) => Ok(MergedTree { tree, conflicts }),
            _ => Err(Error::io(format!("git merge-tree failed: {}", Git::complaint(&finished)))),
        }
    }
}
