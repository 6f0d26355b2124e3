//! Which of a worktree's uncommitted files are somebody's work, and which only lie beside it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix::bstr::{BString, ByteSlice};

use super::Baseline;
use super::status::is_only_unnormalized;
use crate::base::Result;
use crate::exec::files;
use crate::git::Repo;
use crate::hygiene;

/// What `setup` wrote, agent programs' state, and whatever else the fleet left out of its last commit.
pub struct BesideTheWork {
    baseline: Baseline,
    left_out: BTreeSet<String>,
}

impl BesideTheWork {
    pub fn of(worktree: &Repo) -> Result<Self> {
        let left_out = files::read_json(&left_out_path(worktree))?.unwrap_or_default();
        Ok(Self { baseline: Baseline::read(worktree)?, left_out })
    }

    /// `path` is as git prints it. A folder ends in `/`, and counts if the fleet left files in it out.
    pub fn contains(&self, path: &str) -> bool {
        let next = self.left_out.range(path.to_owned()..).next();
        let is_left_out = next.is_some_and(|next| next == path || (path.ends_with('/') && next.starts_with(path)));
        is_left_out || hygiene::is_agent_state(path) || self.baseline.is_prepared(path)
    }
}

/// A line of `git status --porcelain`: one file that differs from `HEAD`.
pub(super) struct Leftover {
    /// For git, which needs the exact bytes.
    pub raw_path: BString,
    /// It ends in `/` only for a repository inside the worktree.
    pub path: String,
    /// Git's letter for how the index differs from `HEAD`.
    pub index: u8,
    /// Git's letter for how the file differs from the index.
    pub file: u8,
}

impl Leftover {
    /// Every tracked file that has changed, and every untracked one that no rule ignores.
    pub fn all(worktree: &Repo) -> Result<Vec<Self>> {
        let status = worktree
            .git()
            .args(["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=all", "--ignore-submodules=none"])
            .raw_fields()?;
        let leftover = |line: &BString| Self {
            raw_path: line[3..].into(),
            path: line[3..].to_str_lossy().into_owned(),
            index: line[0],
            file: line[1],
        };
        Ok(status.iter().filter(|line| !is_only_unnormalized(worktree, line)).map(leftover).collect())
    }

    /// Those that are somebody's work.
    pub fn work(worktree: &Repo) -> Result<Vec<Self>> {
        let mut all = Self::all(worktree)?;
        if !all.is_empty() {
            let beside = BesideTheWork::of(worktree)?;
            all.retain(|leftover| !beside.contains(&leftover.path));
        }
        Ok(all)
    }

    pub fn is_untracked(&self) -> bool {
        self.index == b'?'
    }

    /// Whether `HEAD` lacks it.
    pub fn is_new(&self) -> bool {
        self.is_untracked() || self.index == b'A' || self.file == b'A'
    }

    pub fn path_in(&self, workdir: &Path) -> PathBuf {
        workdir.join(self.raw_path.to_path_lossy())
    }
}

/// The paths with work that no commit holds. What merely lies beside the work stops no command.
pub fn uncommitted_work(worktree: &Repo) -> Result<Vec<String>> {
    Ok(Leftover::work(worktree)?.into_iter().map(|leftover| leftover.path).collect())
}

/// Notes what the fleet chose not to commit, in place of its last choice.
pub(super) fn note_left_out<'a>(worktree: &Repo, paths: impl Iterator<Item = &'a str>) -> Result<()> {
    let paths: Vec<&str> = paths.collect();
    if paths.is_empty() {
        files::remove(&left_out_path(worktree))
    } else {
        files::write_json(&left_out_path(worktree), &paths)
    }
}

fn left_out_path(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("delivery-left-out.json")
}

/// Runs a git command that reads paths from its input, each ended by a zero byte. With no path it runs nothing.
pub(super) fn run_on<'a>(worktree: &Repo, arguments: &[&str], paths: impl Iterator<Item = &'a BString>) -> Result<()> {
    let input: Vec<u8> = paths.flat_map(|path| path.iter().copied().chain([0])).collect();
    if input.is_empty() {
        return Ok(());
    }
    worktree.git().arg("--literal-pathspecs").args(arguments).input(input).run()
}
