//! Committing what an agent left in its worktree: its work, and only that.
//!
//! The order matters:
//!
//! 1. What is not work is taken out of the agent's own commits. This comes first because a release pushes the branch
//!    even when a later step refuses.
//! 2. Conflicts are checked before anything is staged, since staging a path marks it as resolved.
//! 3. The work is staged, and judged by the hygiene rules before any ref has it, so that no secret enters history.
//! 4. `git commit` makes the commit, so that the repository's hooks run and it is signed like any other.

mod conflicts;
mod moves;
mod own_commits;
mod refusal;
mod selection;
mod size;
mod strip;

use std::collections::HashMap;

pub use conflicts::describe as describe_conflicts;
pub use refusal::note_refused_push;
pub use selection::LeftOut;
pub(super) use strip::without_setups_output;

use self::selection::{Omission, Selection};
use super::hooks_path;
use super::leftovers::{self, Leftover, run_on};
use super::output::{HOOK_SILENCE, hook_refusal};
use crate::base::{Error, Oid, Result, text};
use crate::exec::files;
use crate::git::{Git, Repo};
use crate::hygiene::{self, Range};
use crate::local::WorktreeProgress;
use crate::model::plan::{Id, Policy};
use crate::store::work::Work;

/// One commit of whatever is in a task's worktree.
pub struct WorkCommit<'a> {
    pub worktree: &'a Repo,
    pub branch: &'a str,
    pub task: &'a Id,
    pub subject: &'a str,
    /// The agent's summary, or nothing.
    pub body: &'a str,
    pub policy: &'a Policy,
    /// See [`crate::model::plan::Graph::named_files`].
    pub named_files: Vec<String>,
    /// The target's tip.
    pub target: Oid,
    /// Commits that are on the remote already, and so are not rewritten.
    pub published: Vec<Oid>,
    /// The files that were in conflict when the agent began.
    pub conflicted: &'a [String],
}

pub struct CommittedWork {
    pub head: Oid,
    /// Whether `head` has any commit that the target lacks.
    pub has_commits: bool,
    pub left_out: Vec<LeftOut>,
}

impl WorkCommit<'_> {
    /// Commits the work and normalizes the branch. A refusal is something for the agent to put right.
    pub fn run(&self) -> Result<CommittedWork> {
        let worktree = self.worktree;
        // An agent that was killed in the middle of a git command leaves this, and nothing else runs here now.
        files::remove(&worktree.git_dir().join("index.lock"))?;
        // The agent may have installed the project's hook manager again.
        hooks_path::confine(worktree, hooks_path::shared(worktree))?;
        self.return_to_branch()?;
        let taken_back = refusal::take_back_later_commits(self)?;
        let message = taken_back.filter(|message| self.is_fit(message)).unwrap_or_else(|| self.message());
        let mut selection = Selection::new(self)?;
        strip::run(self, &mut selection)?;
        conflicts::check_resolved(self)?;
        selection.taken_back = own_commits::show_to_hook(self)?;
        let left_out = match self.commit(&selection, &message)? {
            Attempt::Made(left_out) => left_out,
            // Formatters correct the files and then fail, and expect the same commit to be made again.
            Attempt::Corrected(_) => match self.commit(&selection, &message)? {
                Attempt::Made(left_out) => left_out,
                Attempt::Corrected(refusal) => return Err(refusal),
            },
        };
        refusal::forget(worktree)?;
        // A hook may have staged everything.
        strip::run(self, &mut selection)?;
        leftovers::note_left_out(worktree, left_out.iter().map(|file| file.path.as_str()))?;
        selection.note_questions(&left_out)?;
        let mut head = self.head()?;
        if !self.published.contains(&head) {
            head = hygiene::normalize(worktree, self.branch, &self.published, self.policy, false)?.new;
        }
        own_commits::note_passed(worktree, head)?;
        let left_out = left_out.into_iter().chain(selection.hidden_sources()?).collect();
        Ok(CommittedWork { head, has_commits: !worktree.contains(self.target, head), left_out })
    }

    /// Commits what a person has staged or changed, and leaves alone the files that they have not given to git.
    pub fn run_for_tracked_files(&self) -> Result<Oid> {
        let worktree = self.worktree;
        self.return_to_branch()?;
        conflicts::check_resolved(self)?;
        let changed = Leftover::work(worktree)?;
        let unstaged = changed.iter().filter(|file| !file.is_untracked() && file.file != b' ');
        run_on(worktree, &["update-index", "--add", "--remove", "-z", "--stdin"], unstaged.map(|file| &file.raw_path))?;
        self.commit_index(&self.message())?;
        self.head()
    }

    fn head(&self) -> Result<Oid> {
        self.worktree.ref_target("HEAD").ok_or_else(|| Error::refused("the worktree has no commit checked out"))
    }

    /// Follows an agent that went on from the task's branch under another name, or under none.
    fn return_to_branch(&self) -> Result<()> {
        let (worktree, head) = (self.worktree, self.head()?);
        if worktree.current_branch().as_deref() == Some(self.branch) {
            return Ok(());
        }
        let name = format!("refs/heads/{}", self.branch);
        if worktree.is_rebasing() || worktree.ref_target(&name).is_some_and(|tip| !worktree.contains(head, tip)) {
            return Err(Error::refused(format!(
                "the worktree was left off its branch {}; finish any rebase and go back to it",
                self.branch
            )));
        }
        worktree.git_as_committer().args(["update-ref", &name, &head.to_string()]).run()?;
        worktree.git_as_committer().args(["symbolic-ref", "HEAD", &name]).run()
    }

    fn commit(&self, selection: &Selection<'_>, message: &str) -> Result<Attempt> {
        let worktree = self.worktree;
        let (work, left_out) = selection.divide(Leftover::all(worktree)?)?;
        let staged_by_mistake = left_out.iter().filter(|(file, _)| !b" ?".contains(&file.index) || file.file == b'A');
        unstage(worktree, staged_by_mistake.map(|(file, _)| &file.raw_path))?;
        let left_out: Vec<LeftOut> = left_out.into_iter().map(|(file, why)| LeftOut { path: file.path, why }).collect();
        if work.is_empty() && !is_merging(worktree) {
            return Ok(Attempt::Made(left_out));
        }
        stage(worktree, &work)?;

        let parent = self.head()?;
        let Err(error) = self.commit_index(message) else {
            let is_made = self.head()? != parent;
            return Ok(Attempt::Made(if is_made { self.take_in_corrections(selection, &left_out)? } else { left_out }));
        };
        let staged: Vec<&str> = work.iter().map(|file| file.path.as_str()).collect();
        let was_corrected = Leftover::all(worktree)?.iter().any(|now| now.file == b'M' && staged.contains(&&*now.path));
        // New files go back to being untracked, so that an ignore rule is enough to keep one out next time.
        let added = work.iter().filter(|file| file.is_untracked()).map(|file| &file.raw_path);
        run_on(worktree, &["update-index", "--force-remove", "-z", "--stdin"], added)?;
        if error.is_refusal() && was_corrected { Ok(Attempt::Corrected(error)) } else { Err(error) }
    }

    /// A formatter's hook may correct files, pass, and stage nothing. Its corrections join the commit just made, and
    /// any new file of its own is left out. Returns all that is now left out.
    fn take_in_corrections(&self, selection: &Selection<'_>, earlier: &[LeftOut]) -> Result<Vec<LeftOut>> {
        let worktree = self.worktree;
        let (written, mut left_out) = selection.divide(Leftover::all(worktree)?)?;
        let (new, corrected): (Vec<_>, Vec<_>) = written.into_iter().partition(Leftover::is_untracked);
        // What was too large together with the work may fit by itself now.
        let earlier: HashMap<&str, Omission> = earlier.iter().map(|file| (file.path.as_str(), file.why)).collect();
        for file in new {
            let why = earlier.get(file.path.as_str()).copied().unwrap_or(Omission::ToolOutput);
            left_out.push((file, why));
        }
        if !corrected.is_empty() {
            run_on(
                worktree,
                &["update-index", "--remove", "-z", "--stdin"],
                corrected.iter().map(|file| &file.raw_path),
            )?;
            // Without the hooks, which have passed this work and might correct it without end.
            let git = worktree.git_as_committer().config("core.hooksPath", "/dev/null");
            git.args(["commit", "--quiet", "--amend", "--no-edit", "--allow-empty", "--cleanup=verbatim"]).run()?;
        }
        Ok(left_out.into_iter().map(|(file, why)| LeftOut { path: file.path, why }).collect())
    }

    fn commit_index(&self, message: &str) -> Result<()> {
        let (worktree, head) = (self.worktree, self.head()?);
        let tree: Oid = worktree.git().arg("write-tree").text()?.parse().map_err(Error::io)?;
        let parents: Vec<Oid> = [head].into_iter().chain(worktree.merge_heads()?).collect();
        if parents.len() == 1 && tree == worktree.commit(head)?.tree {
            return Ok(());
        }
        let draft = worktree.write_unsigned_commit(tree, &parents, message, crate::exec::now())?;
        hygiene::check_commits(worktree, &Range::new(draft, parents), self.policy)?.into_result()?;

        let commit = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
        let finished = worktree.git_as_committer().args(commit).input(message).silence(HOOK_SILENCE).finish()?;
        match finished.code() {
            Some(0) => Ok(()),
            // Git's own failures, such as a key that cannot sign, exit with 128.
            Some(1) | None => {
                refusal::note(worktree, head)?;
                Err(hook_refusal("a commit hook", "the commit", &finished))
            }
            Some(_) => Err(Error::io(format!("git commit failed: {}", Git::complaint(&finished)))),
        }
    }

    /// The body is left out if it breaks a rule, since the work must not fail for what was said about it.
    fn message(&self) -> String {
        let subject = self.subject_line();
        let whole = format!("{subject}\n{}\n", text::wrap(&hygiene::without_home(self.body), 72));
        if !self.body.is_empty() && self.is_fit(&whole) { whole } else { subject }
    }

    fn is_fit(&self, message: &str) -> bool {
        hygiene::check_draft(self.worktree, message.as_bytes(), false, self.policy).faults.is_empty()
    }

    /// The subject alone where it can be, since a project's `commit-msg` hook may want it to start a certain way.
    fn subject_line(&self) -> String {
        let subject = hygiene::subject(self.subject);
        let report = hygiene::check_draft(self.worktree, subject.as_bytes(), false, self.policy);
        if report.faults.is_empty() && report.warnings.is_empty() && !text::fold(&subject).is_empty() {
            format!("{subject}\n")
        } else {
            format!("[{}] {subject}\n", self.task)
        }
    }
}

enum Attempt {
    Made(Vec<LeftOut>),
    /// A hook refused the commit, and changed the files in it.
    Corrected(Error),
}

/// The commits that are not a task's to rewrite.
pub struct Published {
    pub target: Oid,
    /// The targets, what the remote has of the task's branch, and what the worktree has taken in of either.
    pub tips: Vec<Oid>,
}

impl Published {
    /// Whether the target has all of the worktree's commits. If not, the worktree may have taken in commits that were
    /// pushed after the tips were listed. Those would pass for the agent's own, and be made again as its work.
    pub fn accounts_for(&self, worktree: &Repo) -> bool {
        !is_merging(worktree) && worktree.ref_target("HEAD").is_some_and(|head| worktree.contains(self.target, head))
    }
}

pub fn published(work: &Work<'_>, worktree: &Repo, branch: &str) -> Result<Published> {
    let target = work.fetch(&[&work.default])?;
    let mut tips = work.published_tips(target, branch);
    let WorktreeProgress { incorporated, base, .. } = WorktreeProgress::read(worktree)?;
    tips.extend(incorporated.into_iter().chain(base));
    Ok(Published { target, tips })
}

pub fn is_merging(worktree: &Repo) -> bool {
    worktree.git_dir().join("MERGE_HEAD").exists()
}

/// Whether a merge is under way, or another command of git has left a file unresolved.
pub(super) fn has_conflict(worktree: &Repo) -> Result<bool> {
    Ok(is_merging(worktree) || Leftover::all(worktree)?.iter().any(conflicts::is_unmerged))
}

/// Makes the index agree with the files of `work`.
pub(super) fn stage(worktree: &Repo, work: &[Leftover]) -> Result<()> {
    if let Some(Leftover { path, .. }) = work.iter().find(|file| file.path.ends_with('/')) {
        return Err(Error::refused(format!(
            "{} is a git repository of its own, so its files would not be merged; remove {path}.git",
            path.trim_end_matches('/')
        )));
    }
    let deleted = work.iter().filter(|file| file.file == b'D' && !conflicts::is_unmerged(file));
    let written = work.iter().filter(|file| !b" D".contains(&file.file) || conflicts::is_unmerged(file));
    run_on(worktree, &["update-index", "--force-remove", "-z", "--stdin"], deleted.map(|file| &file.raw_path))?;
    let add = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    run_on(worktree, &add, written.map(|file| &file.raw_path)).map_err(|error| Error::refused(error.message))
}

/// Makes the index agree with `HEAD` at `paths`, and leaves the files as they are.
fn unstage<'a>(worktree: &Repo, paths: impl Iterator<Item = &'a gix::bstr::BString>) -> Result<()> {
    run_on(worktree, &["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"], paths)
}
