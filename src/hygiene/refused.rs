//! The values for which a task's work has been refused.
//!
//! The next fleet may have another environment, and would not know them for secrets. They are noted in the git folder of
//! the task's worktree and passed on to its next, so they are on the disk no longer than the work that held them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::environment;
use crate::base::Result;
use crate::exec::files;
use crate::git::Repo;
use crate::local::Binding;

const NOTE: &str = "delivery-refused-values.json";

pub struct RefusedValues(BTreeSet<String>);

impl RefusedValues {
    pub fn noted_in(git_dirs: &[PathBuf]) -> Self {
        let read = |git_dir: &PathBuf| files::read_json::<Vec<String>>(&git_dir.join(NOTE)).ok().flatten();
        Self(git_dirs.iter().filter_map(read).flatten().collect())
    }

    fn of(worktree: &Repo) -> Self {
        Self::noted_in(&[worktree.git_dir().to_owned()])
    }

    pub fn note(&self, worktree: &Repo) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { files::write_json(&worktree.git_dir().join(NOTE), &self.0) }
    }
}

/// Does nothing unless `repo` is a task's worktree.
pub(super) fn remember<'a>(repo: &Repo, values: impl Iterator<Item = &'a [u8]>) -> Result<()> {
    let mut values: BTreeSet<String> = values.map(|value| String::from_utf8_lossy(value).into_owned()).collect();
    if values.is_empty() || Binding::read(repo)?.is_none() {
        return Ok(());
    }
    values.extend(RefusedValues::of(repo).0);
    RefusedValues(values).note(repo)
}

/// From now on, those of `repo` are screened too.
pub(super) fn recall(repo: &Repo) {
    environment::learn(RefusedValues::of(repo).0.into_iter());
}
