//! The values for which a task's work has been refused.
//!
//! The next fleet may have another environment, and would not know them for secrets. They are noted in the worktree's
//! git folder, so they last no longer than the worktree whose files held them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::environment;
use crate::base::Result;
use crate::exec::files;
use crate::git::Repo;
use crate::local::Binding;

fn note(git_dir: &Path) -> PathBuf {
    git_dir.join("delivery-refused-values.json")
}

/// Does nothing unless `repo` is a task's worktree.
pub(super) fn remember<'a>(repo: &Repo, values: impl Iterator<Item = &'a [u8]>) -> Result<()> {
    let mut values: BTreeSet<String> = values.map(|value| String::from_utf8_lossy(value).into_owned()).collect();
    if values.is_empty() || Binding::read(repo)?.is_none() {
        return Ok(());
    }
    values.extend(noted_in(repo.git_dir()));
    files::write_json(&note(repo.git_dir()), &values)
}

/// From now on, those of any worktree of the task that `repo` is bound to are screened too.
pub(super) fn recall(repo: &Repo) {
    let Ok(Some(binding)) = Binding::read(repo) else { return };
    let git_dirs = match binding.epoch.get() {
        1 => vec![repo.git_dir().to_owned()],
        _ => binding.git_dirs(repo).unwrap_or_default(),
    };
    environment::learn(git_dirs.iter().flat_map(|git_dir| noted_in(git_dir)));
}

fn noted_in(git_dir: &Path) -> Vec<String> {
    files::read_json(&note(git_dir)).ok().flatten().unwrap_or_default()
}
