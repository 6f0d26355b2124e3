//! Keeping a hook manager that is installed in one worktree from turning off the hooks of the user's checkout.
//!
//! Husky's installation, which `npm ci` runs, generates `.husky/_` and names it as `core.hooksPath` in the config that
//! all worktrees share. In a checkout without that folder git then runs no hook at all, and says nothing. So the shared
//! setting is put back, and each worktree that has the folder gets a setting of its own.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::exec::{Lock, files};
use crate::git::Repo;

const KEY: &str = "core.hooksPath";

/// Noted for the whole clone: a command that overlaps with another finds the setting made, and so sees no change.
#[derive(Serialize, Deserialize)]
struct Change {
    from: Option<String>,
    to: String,
}

/// The value that all worktrees share, as it is now.
pub(super) fn shared(worktree: &Repo) -> Option<String> {
    value_in(&worktree.common_dir().join("config"))
}

fn value_in(file: &Path) -> Option<String> {
    let config = gix::config::File::from_path_no_includes(file.to_owned(), gix::config::Source::Local).ok()?;
    config.string(KEY).map(|value| value.to_string())
}

/// To be called after a command has run in `worktree`, with what [`shared`] gave before it.
pub(super) fn confine(worktree: &Repo, before: Option<String>) -> Result<()> {
    let workdir = worktree.require_workdir()?;
    let Some(checkout) = worktree.users_checkout().filter(|checkout| *checkout != workdir) else { return Ok(()) };
    let breaks_checkout = |folder: &str| !checkout.join(folder).is_dir() || Path::new(folder).starts_with(workdir);
    let note = worktree.state_dir().join("hooks-path.json");
    if let Some(to) = shared(worktree).filter(|now| Some(now) != before.as_ref() && breaks_checkout(now)) {
        files::write_json(&note, &Change { from: before, to })?;
    }
    let Some(change) = files::read_json::<Change>(&note)?.filter(|change| breaks_checkout(&change.to)) else {
        return Ok(());
    };
    let folder = workdir.join(&change.to);
    let needs_own_setting = folder.starts_with(workdir)
        && folder.is_dir()
        && value_in(&worktree.git_dir().join("config.worktree")).is_none();
    let is_still_shared = || shared(worktree).as_ref() == Some(&change.to);
    if !needs_own_setting && !is_still_shared() {
        return Ok(());
    }

    // Git fails at once if another process is writing the config.
    let _lock = Lock::acquire(&note.with_extension("lock"))?;
    let config = |arguments: &[&str]| worktree.git().arg("config").args(arguments).run();
    if needs_own_setting {
        if worktree.config_bool("extensions.worktreeConfig") != Some(true) {
            // A submodule has this setting. With the extension it would hold in every worktree: see git-worktree(1).
            if let Some(checkout) = worktree.config("core.worktree") {
                let of_primary = worktree.common_dir().join("config.worktree");
                config(&["--file", &of_primary.to_string_lossy(), "core.worktree", &checkout])?;
            }
            config(&["--local", "extensions.worktreeConfig", "true"])?;
            if worktree.config("core.worktree").is_some() {
                config(&["--local", "--unset-all", "core.worktree"])?;
            }
        }
        config(&["--worktree", KEY, &change.to])?;
    }
    match &change.from {
        _ if !is_still_shared() => Ok(()),
        Some(from) => config(&["--local", KEY, from]),
        None => config(&["--local", "--unset-all", KEY]),
    }
}
