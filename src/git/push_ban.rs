//! Keeping an agent's own `git push` from sending anything out of its worktree.
//!
//! Agents push out of habit, whatever the prompt says, and that would publish what nobody has screened or reviewed. A
//! hook is not enough: the clone may have none, and `--no-verify` skips it. So the agent's git gets a setting that
//! `git push` alone reads, and dies on. It holds in that one worktree, since tests push between repositories of their own.

use std::path::{MAIN_SEPARATOR, PathBuf};

use super::settings::HANDED_DOWN;
use super::{Git, Repo};
use crate::base::Result;
use crate::exec::{self, files};

/// Git prints the value in its refusal.
const SETTINGS: &str =
    "[push]\n\trecurseSubmodules = \"a fleet's agent does not push. The fleet does, once you have answered.\"\n";

impl Repo {
    /// The variable with which no process can push from this worktree. It is not `GIT_CONFIG_KEY_0`, which some agent
    /// programs withhold from commands because of its name.
    pub fn ban_pushes(&self) -> Result<(&'static str, String)> {
        files::write(&self.ban_file(), SETTINGS)?;
        Ok((HANDED_DOWN, self.ban_parameter() + &exec::env(HANDED_DOWN).unwrap_or_default()))
    }

    /// Lets `git` push all the same, as when an agent stores a note with `git delivery update`.
    pub(super) fn lift_push_ban(&self, git: Git) -> Git {
        match exec::env(HANDED_DOWN) {
            Some(parameters) => git.env(HANDED_DOWN, parameters.replace(&self.ban_parameter(), "").trim_start()),
            None => git,
        }
    }

    fn ban_file(&self) -> PathBuf {
        self.git_dir().join("delivery-no-push")
    }

    /// As `git -c` hands a setting down, with the space before the next.
    fn ban_parameter(&self) -> String {
        let quoted = |text: String| format!("'{}'", text.replace('\'', r"'\''"));
        let git_dir = self.git_dir().to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let pattern = ["\\", "*", "?", "["].iter().fold(git_dir, |path, sign| path.replace(sign, &format!("\\{sign}")));
        let key = format!("includeIf.gitdir:{pattern}.path");
        format!("{}={} ", quoted(key), quoted(self.ban_file().display().to_string()))
    }
}
