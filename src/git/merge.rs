//! Merging without a working tree.

use super::{Git, Repo};
use crate::base::{Error, Oid, Result};

impl Repo {
    /// The tree of merging two commits, or the paths that conflict.
    pub fn merge_trees(&self, ours: Oid, theirs: Oid) -> Result<Result<Oid, Vec<String>>> {
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let finished = self.git().args(merge).args([ours.to_string(), theirs.to_string()]).finish()?;
        let output = String::from_utf8_lossy(&finished.stdout);
        let mut fields = output.split_terminator('\0');
        match (finished.code(), fields.next().and_then(|tree| tree.parse().ok())) {
            (Some(0), Some(tree)) => Ok(Ok(tree)),
            (Some(1), Some(_)) => Ok(Err(fields.map(str::to_owned).collect())),
            _ => Err(Error::io(format!("git merge-tree failed: {}", Git::complaint(&finished)))),
        }
    }
}
