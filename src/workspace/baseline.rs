//! What was written into a worktree to prepare it: by `setup`, `.worktreeinclude` and the `post-checkout` hook.
//!
//! None of that is anybody's work. So while it stays as it was left, the fleet does not commit it and retiring need
//! not keep it. The record is a file in the worktree's own git folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::status::{self, WorktreeStatus};
use super::submodules;
use crate::base::{Oid, Result, fingerprint};
use crate::exec::files;
use crate::git::{Repo, as_git_prints};
use crate::hygiene::{Addition, Additions};

const RECORD: &str = "delivery-baseline.json";
/// Exists while a preparation runs, so that the one after a kill still knows what was there before both.
const BEFORE: &str = "delivery-baseline-before.json";
/// A larger file is known by its size and time, so that a copied database is not read at every commit.
const MAX_HASHED_BYTES: u64 = 4 << 20;

pub struct Baseline {
    record: PathBuf,
    workdir: PathBuf,
    written: Contents,
}

/// The paths at which a worktree differs from its `HEAD`.
#[derive(Default, Serialize, Deserialize)]
struct Contents {
    head: Option<Oid>,
    files: BTreeMap<String, Stamp>,
    /// Those of `files` that git ignores.
    #[serde(skip)]
    ignored: BTreeSet<String>,
    /// What git would commit for `files`, after its filters and with its line endings. Large ignored files have none.
    #[serde(default)]
    blobs: BTreeMap<String, Oid>,
    /// Untracked dependencies and build output, known only by name because every build changes them.
    generated: BTreeSet<String>,
    /// All dependencies and build output, each with the file system's time when the preparation had written it.
    output: BTreeMap<String, Option<SystemTime>>,
}

/// Enough to tell whether a path has changed.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stamp {
    Missing,
    Content(String),
    Large {
        bytes: u64,
        modified: Option<SystemTime>,
    },
    Link(String),
    /// A submodule, with the commit that it is at.
    Folder(Option<String>),
}

impl Baseline {
    /// Empty for a worktree that nothing was written into.
    pub fn read(worktree: &Repo) -> Result<Self> {
        Self::read_in(worktree.git_dir(), worktree.require_workdir()?)
    }

    pub(super) fn read_in(git_dir: &Path, workdir: &Path) -> Result<Self> {
        let record = git_dir.join(RECORD);
        Ok(Self { written: files::read_json(&record)?.unwrap_or_default(), record, workdir: workdir.to_owned() })
    }

    /// Forgets the files of which `commits` hold an edited version, or that they move. They are part of the work from
    /// then on, even if a later edit takes one back to what `setup` wrote, as when a dependency leaves a lock file again.
    pub(super) fn forget_edited(&mut self, repo: &Repo, commits: &[Additions]) -> Result<()> {
        let before = self.written.files.len();
        let Some(prepared_on) = self.written.head else { return Ok(()) };
        for (commit, file) in commits.iter().flat_map(|it| it.files.iter().map(|file| (it.commit, file))) {
            let path = file.path.to_str_lossy();
            // What was there before `setup` ran is no edit of its version.
            if (self.is_version(repo, file) == Some(false) || self.deleted(&path))
                && !repo.contains(prepared_on, commit)
                && repo.entry(prepared_on, &path, |_| Ok(()))?.is_none_or(|entry| entry.id != file.id)
            {
                self.written.files.remove(&*path);
            }
        }
        for (commit, gone) in commits.iter().flat_map(|commit| commit.deleted.iter().map(move |gone| (commit, gone))) {
            let path = gone.path.to_str_lossy();
            let is_moved =
                || commit.files.iter().any(|file| file.is_new && file.id == gone.blob && !self.wrote(repo, file));
            if self.deleted(&path) && is_moved() {
                self.written.files.remove(&*path);
            }
        }
        if self.written.files.len() == before { Ok(()) } else { files::write_json(&self.record, &self.written) }
    }

    /// Whether a committed `file` is what preparing the worktree wrote, whatever is on disk now.
    pub(super) fn wrote(&self, repo: &Repo, file: &Addition) -> bool {
        self.is_version(repo, file) == Some(true) || self.is_generated(&file.path.to_str_lossy())
    }

    /// Whether preparing the worktree deleted the tracked file at `path`.
    pub(super) fn deleted(&self, path: &str) -> bool {
        self.written.files.get(path) == Some(&Stamp::Missing)
    }

    /// `None` if the record has no content for its path.
    fn is_version(&self, repo: &Repo, file: &Addition) -> Option<bool> {
        let path = file.path.to_str_lossy();
        match self.written.files.get(&*path)? {
            Stamp::Link(target) => Some(repo.blob(file.id).ok()? == target.as_bytes()),
            _ => Some(*self.written.blobs.get(&*path)? == file.id),
        }
    }

    fn is_generated(&self, path: &str) -> bool {
        with_folders(path).any(|path| self.written.generated.contains(path))
    }

    /// Whether preparing the worktree wrote or deleted `path` and nobody has changed it since, so that it may be deleted.
    /// `path` names a file as git prints it.
    pub fn is_as_left(&self, path: &str) -> bool {
        let on_disk = self.workdir.join(path);
        if let Some(stamp) = self.written.files.get(path) {
            return Stamp::of(&on_disk).is_some_and(|now| now == *stamp);
        }
        // Dependencies and build output are too many to record one by one.
        let written = with_folders(path).find_map(|path| self.written.output.get(path)).copied().flatten();
        written.is_some_and(|written| last_change(&on_disk).is_some_and(|changed| changed < written))
    }

    /// Whether `path` belongs in no commit: it is as it was left, or lies in untracked output that builds write again.
    pub fn is_prepared(&self, path: &str) -> bool {
        if self.written.files.contains_key(path) {
            return self.is_as_left(path);
        }
        self.is_generated(path)
    }

    /// The path at which preparing the worktree wrote a file of this name and `content`, if that is gone.
    pub(super) fn moved_from(&self, path: &str, content: impl Fn() -> Vec<u8>) -> Option<&str> {
        let name = Path::new(path).file_name()?.to_str()?;
        let is_it = |(old, stamp): &(&String, &Stamp)| {
            old.strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
                && self.workdir.join(old).symlink_metadata().is_err()
                && **stamp == Stamp::Content(fingerprint(content()))
        };
        self.written.files.iter().find(is_it).map(|(old, _)| old.as_str())
    }

    /// Whether preparing the worktree wrote `path`, whatever has become of it since.
    pub fn has(&self, path: &str) -> bool {
        self.written.files.contains_key(path) || self.is_prepared(path)
    }

    /// Runs `prepare` and adds what it wrote to the record, even if it fails. What was there before is not added,
    /// since somebody may have worked in the worktree after an earlier failure.
    pub(super) fn record<T>(worktree: &Repo, prepare: impl FnOnce() -> Result<T>) -> Result<T> {
        let before_path = worktree.git_dir().join(BEFORE);
        let before = match files::read_json(&before_path)? {
            Some(before) => before,
            None => Contents::of(worktree)?,
        };
        files::write_json(&before_path, &before)?;
        let result = prepare();

        let after = Contents::of(worktree)?;
        let mut written = Contents { head: worktree.ref_target("HEAD"), ..Self::read(worktree)?.written };
        let (workdir, mut to_hash) = (worktree.require_workdir()?, Vec::new());
        for (path, stamp) in after.files {
            let is_ours = match before.files.get(&path) {
                None => true,
                Some(earlier) => written.files.get(&path) == Some(earlier),
            };
            if is_ours {
                let needs_blob = match stamp {
                    Stamp::Content(_) => true,
                    // `git add -A` would take it. An ignored one may be a database of gigabytes.
                    Stamp::Large { .. } => !after.ignored.contains(&path) && workdir.join(&path).is_file(),
                    Stamp::Missing | Stamp::Link(_) | Stamp::Folder(_) => false,
                };
                to_hash.extend(needs_blob.then(|| path.clone()));
                written.files.insert(path, stamp);
            }
        }
        written.blobs.extend(blobs_of(worktree, to_hash));
        written.generated.extend(after.generated.difference(&before.generated).cloned());
        // The file system's clock is coarser than ours, and on a network another machine's. So a write tells the time.
        files::write_json(&before_path, &before)?;
        let now = last_change(&before_path);
        let new_output = after.output.into_keys().filter(|path| !before.output.contains_key(path));
        written.output.extend(new_output.map(|path| (path, now)));
        files::write_json(&worktree.git_dir().join(RECORD), &written)?;
        files::remove(&before_path)?;
        result
    }
}

impl Contents {
    fn of(worktree: &Repo) -> Result<Self> {
        let mut contents = Self::default();
        for (prefix, repo) in submodules::with_filled(worktree)? {
            let workdir = repo.require_workdir()?;
            let status = WorktreeStatus::of(&repo)?;
            let untracked = status::expand(workdir, &status.untracked)?;
            let ignored = status::expand(workdir, &status.ignored)?;
            let mut paths = status.changed;
            paths.extend(untracked.files.iter().chain(&ignored.files).map(|path| as_git_prints(path)));
            for path in paths {
                if let Some(stamp) = Stamp::of(&workdir.join(&path)) {
                    contents.files.insert(format!("{prefix}{path}"), stamp);
                }
            }
            contents.ignored.extend(ignored.files.iter().map(|path| format!("{prefix}{}", as_git_prints(path))));
            contents.generated.extend(untracked.generated.iter().map(|path| format!("{prefix}{path}")));
            let output = untracked.generated.iter().chain(&ignored.generated);
            contents.output.extend(output.map(|path| (format!("{prefix}{path}"), None)));
        }
        Ok(contents)
    }
}

/// None if git fails, as for a file that has gone meanwhile. The stamps then still tell what is on disk.
fn blobs_of(worktree: &Repo, mut paths: Vec<String>) -> Vec<(String, Oid)> {
    // Git reads a path from each line, and unquotes it.
    paths.retain(|path| !path.starts_with('"') && !path.contains(['\n', '\r']));
    if paths.is_empty() {
        return Vec::new();
    }
    let ids = worktree.git().args(["hash-object", "--stdin-paths"]).input(paths.join("\n")).text().unwrap_or_default();
    paths.into_iter().zip(ids.lines()).filter_map(|(path, id)| Some((path, id.parse().ok()?))).collect()
}

/// Each folder above `path`, ending in `/`, and then `path` itself.
fn with_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..=slash]).chain([path])
}

/// When a file was last written or moved. Its time of modification would hide `mv` and `cp -p`.
#[cfg(unix)]
fn last_change(path: &Path) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let file = path.symlink_metadata().ok()?;
    let since_epoch = std::time::Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    Some(SystemTime::UNIX_EPOCH + since_epoch)
}

#[cfg(not(unix))]
fn last_change(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}

impl Stamp {
    /// `None` if the path cannot be read.
    fn of(path: &Path) -> Option<Self> {
        let Ok(file) = path.symlink_metadata() else { return Some(Self::Missing) };
        Some(if file.is_symlink() {
            Self::Link(std::fs::read_link(path).ok()?.to_string_lossy().into_owned())
        } else if file.is_dir() {
            let head = Repo::open(path).ok().and_then(|submodule| submodule.ref_target("HEAD"));
            Self::Folder(head.map(|head| head.to_string()))
        } else if file.is_file() && file.len() <= MAX_HASHED_BYTES {
            Self::Content(fingerprint(std::fs::read(path).ok()?))
        } else {
            Self::Large { bytes: file.len(), modified: file.modified().ok() }
        })
    }
}
