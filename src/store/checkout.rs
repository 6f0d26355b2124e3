//! Moving a branch together with its checkouts. Left behind, a checkout's next commit would silently undo the move.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Oid, Result, text};
use crate::exec::{Backoff, Lock, files};
use crate::git::{RefUpdate, Repo, Sent};
use crate::model::record::Branch;

/// A checkout that must follow its branch. It is saved before the branch moves, so that a crash can be made good.
#[derive(Serialize, Deserialize)]
struct Carry {
    worktree: PathBuf,
    branch: String,
    /// A commit, or the empty tree.
    from: Oid,
    to: Oid,
}

fn note_path(repo: &Repo) -> PathBuf {
    repo.state_dir().join("checkout.json")
}

fn lock(repo: &Repo) -> Result<Lock> {
    Lock::acquire(&repo.state_dir().join("checkout.lock"))
}

/// Applies `updates` to the clone's own branches, or refuses before any moves if a checkout is in the way.
pub(super) fn move_branches(repo: &Repo, updates: &[RefUpdate]) -> Result<Sent> {
    if updates.iter().all(|update| update.is_guard() || Branch::parse(&update.branch).is_some()) {
        return repo.update_branches(updates);
    }
    let _lock = lock(repo)?;
    finish_noted(repo, false)?;
    let mut carries = Vec::new();
    for worktree in repo.worktrees()? {
        if let Some(branch) = worktree.rebased_branch()
            && updates.iter().any(|update| !update.is_guard() && update.branch == branch)
        {
            return Err(Error::refused(format!(
                "{branch} cannot move, because it is being rebased at {}",
                worktree.path.display()
            ))
            .hint("end that with `git rebase --continue` or `git rebase --abort`, then run the command again"));
        }
        // With any other tip than the expected one, the compare-and-swap fails by itself.
        let moves =
            |update: &&RefUpdate| Some(&update.branch) == worktree.branch.as_ref() && update.old == worktree.head;
        let Some(update) = updates.iter().filter(|update| !update.is_guard()).find(moves) else { continue };
        let to = update.new.ok_or_else(|| {
            Error::refused(format!("{} is checked out at {}", update.branch, worktree.path.display()))
                .hint("switch that checkout to another branch")
        })?;
        let carry = Carry {
            worktree: worktree.path,
            branch: update.branch.clone(),
            from: update.old.unwrap_or(repo.empty_tree()),
            to,
        };
        carry.check()?;
        carries.push(carry);
    }
    if !carries.is_empty() {
        files::write_json(&note_path(repo), &carries)?;
    }
    let sent = repo.update_branches(updates)?;
    // The branch has moved whatever happens now. The note stays, and the next command reports or mends it.
    let _ = finish_noted(repo, true);
    Ok(sent)
}

/// Finishes the work of a process that ended between moving a branch and updating its checkout.
pub(super) fn resume(repo: &Repo) -> Result<()> {
    if note_path(repo).exists() { lock(repo).and_then(|_lock| finish_noted(repo, false)) } else { Ok(()) }
}

fn finish_noted(repo: &Repo, was_just_checked: bool) -> Result<()> {
    let Some(carries) = files::read_json::<Vec<Carry>>(&note_path(repo))? else { return Ok(()) };
    carries.iter().try_for_each(|carry| carry.apply(was_just_checked))?;
    files::remove(&note_path(repo))
}

/// A file that already has the new content is in nobody's way, once the index knows it.
fn accept<'a>(checkout: &Repo, paths: impl Iterator<Item = &'a String>) -> Result<()> {
    let paths: String = paths.map(|path| format!("{path}\0")).collect();
    checkout.git().args(["update-index", "--add", "-z", "--stdin"]).input(paths).run()
}

impl Carry {
    /// A two-way merge of the index and files, which keeps the user's changes to other paths.
    fn read_tree(&self, checkout: &Repo, dry_run: bool) -> Result<()> {
        let read = || {
            checkout
                .git()
                .args(["read-tree", "-m", "-u", "--no-recurse-submodules"])
                .args(dry_run.then_some("-n"))
                .args([self.from.to_string(), self.to.to_string()])
                .run()
        };
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(200), Duration::from_secs(2));
        let mut result = read();
        while result.is_err() {
            // An editor's `git status` holds the index for a moment, and a file that was only touched looks changed.
            let is_busy = checkout.git_dir().join("index.lock").exists();
            let _ = checkout.git().args(["update-index", "-q", "--refresh"]).finish();
            result = read();
            if result.is_ok() || !is_busy || !backoff.wait() {
                break;
            }
        }
        result
    }

    /// Whether `path` is a file that already has its new content.
    fn is_as_wanted(&self, checkout: &Repo, path: &str) -> bool {
        self.file_on_disk(path).is_some_and(|on_disk| checkout.file(self.to, path).ok().flatten() == Some(on_disk))
    }

    /// `None` for a link too, which is more than the content that it leads to.
    fn file_on_disk(&self, path: &str) -> Option<Vec<u8>> {
        let path = self.worktree.join(path);
        if path.is_symlink() { None } else { std::fs::read(path).ok() }
    }

    fn check(&self) -> Result<()> {
        let checkout = Repo::open(&self.worktree)?;
        let changes = checkout.path_changes(self.from, self.to)?;
        let mut in_the_way = checkout.obstacles(&changes)?;
        in_the_way.retain(|path| !self.is_as_wanted(&checkout, path));
        let changed = || changes.iter().map(|change| &change.path);
        let mut result = self.read_tree(&checkout, true);
        if result.is_err() && in_the_way.is_empty() {
            let same = changed().filter(|path| self.is_as_wanted(&checkout, path));
            result = accept(&checkout, same).and_then(|()| self.read_tree(&checkout, true));
        }
        if result.is_err() {
            let dirty = checkout.changes()?;
            let edited = changed().filter(|path| dirty.contains(path) && !self.is_as_wanted(&checkout, path));
            in_the_way.extend(edited.cloned());
        }
        let (obstacle, remedy) = match result {
            _ if !in_the_way.is_empty() => (
                format!("changes to {} are in the way", text::list(in_the_way)),
                "commit them there or run `git stash -u`, or move them aside if git ignores them",
            ),
            Err(error) => (error.message, "finish what git has under way there, as `git status` tells"),
            Ok(()) => return Ok(()),
        };
        let (branch, place) = (&self.branch, self.worktree.display());
        Err(Error::refused(format!("{branch} cannot move, because it is checked out at {place} where {obstacle}"))
            .hint(format!("{remedy}, then run the command again")))
    }

    /// Goes on after an update that a kill or a full disk cut short. A file that is the start of its new content holds
    /// nothing that the new commit lacks.
    fn resume(&self, checkout: &Repo) -> Result<()> {
        let mut whole = Vec::new();
        for path in checkout.changed_paths(self.from, self.to)? {
            match self.file_on_disk(&path).zip(checkout.file(self.to, &path).ok().flatten()) {
                Some((on_disk, wanted)) if on_disk == wanted => whole.push(path),
                Some((on_disk, wanted)) if wanted.starts_with(&on_disk) => files::remove(&self.worktree.join(path))?,
                _ => {}
            }
        }
        accept(checkout, whole.iter())?;
        let in_the_way = self.new_obstacles(checkout)?;
        if !in_the_way.is_empty() {
            return Err(Error::refused(format!("changes to {} are in the way", text::list(in_the_way))));
        }
        self.read_tree(checkout, false)
    }

    /// What has come into the way since the check, and is not what the update itself has written.
    fn new_obstacles(&self, checkout: &Repo) -> Result<Vec<String>> {
        let obstacles = checkout.obstacles(&checkout.path_changes(self.from, self.to)?)?;
        let staged = checkout.git().args(["ls-files", "-z"]).fields()?;
        Ok(obstacles.into_iter().filter(|path| staged.binary_search(path).is_err()).collect())
    }

    /// `was_just_checked` says that nothing was in the way a moment ago.
    fn apply(&self, was_just_checked: bool) -> Result<()> {
        let checkout = Repo::open(&self.worktree).ok();
        let is_behind = |checkout: &Repo| {
            checkout.current_branch().as_ref() == Some(&self.branch) && checkout.ref_target("HEAD") == Some(self.to)
        };
        let Some(checkout) = checkout.filter(is_behind) else { return Ok(()) };
        let is_clear = was_just_checked || self.new_obstacles(&checkout)?.is_empty();
        if is_clear && self.read_tree(&checkout, false).is_ok() {
            return Ok(());
        }
        self.resume(&checkout).map_err(|error| {
            Error::io(format!(
                "{} has moved, and its checkout at {} could not follow: {}",
                self.branch,
                self.worktree.display(),
                error.message
            ))
            .hint("do not commit there yet: move the files in the way aside, then run `git delivery status`")
        })
    }
}
