//! What lies between two commits.

use super::{Commit, Git, Repo};
use crate::base::{Oid, Result};

impl Repo {
    /// The commits of the first-parent line of `tip` that `base` lacks, oldest first.
    pub fn line_between(&self, base: Oid, tip: Oid) -> Result<Vec<Commit>> {
        let listed = self.git().args(["rev-list", "--reverse", "--first-parent", &format!("{base}..{tip}")]).text()?;
        listed.lines().filter_map(|id| id.parse().ok()).map(|id| self.commit(id)).collect()
    }

    /// The paths at which two commits or trees differ.
    pub fn changed_paths(&self, old: Oid, new: Oid) -> Result<Vec<String>> {
        self.diff_tree(old, new).fields()
    }

    /// The paths that `old` has and `new` lacks.
    pub fn removed_paths(&self, old: Oid, new: Oid) -> Result<Vec<String>> {
        self.diff_tree(old, new).arg("--diff-filter=D").fields()
    }

    /// Each commit of [`Self::line_between`], with the paths that it changes.
    pub fn first_parent_changes(&self, base: Oid, tip: Oid) -> Result<Vec<(Oid, Vec<String>)>> {
        let line = self.line_between(base, tip)?;
        let pairs: Vec<(Oid, Oid)> = line.iter().filter_map(|it| Some((*it.parents.first()?, it.id))).collect();
        Ok(pairs.iter().map(|(_, commit)| *commit).zip(self.changed_paths_of_each(&pairs)?).collect())
    }

    /// [`Self::changed_paths`] for many pairs of an old and a new commit, in one process.
    pub fn changed_paths_of_each(&self, pairs: &[(Oid, Oid)]) -> Result<Vec<Vec<String>>> {
        let input: String = pairs.iter().map(|(old, new)| format!("{new} {old}\n")).collect();
        // It prints each new commit's ID, and then the paths.
        let diff = ["diff-tree", "--stdin", "--always", "-r", "-z", "--name-only", "--no-renames"];
        let mut fields = self.git().args(diff).input(input).fields()?.into_iter().peekable();
        let paths_of = |at: usize| {
            let next = pairs.get(at + 1).map(|(_, new)| new.to_string());
            fields.next();
            std::iter::from_fn(|| fields.next_if(|field| Some(field) != next.as_ref())).collect()
        };
        Ok((0..pairs.len()).map(paths_of).collect())
    }

    fn diff_tree(&self, old: Oid, new: Oid) -> Git {
        self.git().args(["diff-tree", "-r", "-z", "--name-only", "--no-renames", &old.to_string(), &new.to_string()])
    }
}
