//! Telling an agent's work from what it merely left behind.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::moves::{RemovedFile, RemovedFiles, shared_folders};
use super::size::{Sizes, discount_lfs, over_the_limit};
use super::{WorkCommit, conflicts, is_merging};
use crate::base::{Error, Oid, Result, text};
use crate::exec::files;
use crate::git::{Repo, TreeEntry, as_git_prints};
use crate::hygiene::{self, LocalFiles};
use crate::model::plan::policy::hygiene::Level;
use crate::workspace::leftovers::Leftover;
use crate::workspace::status::{self, WorktreeStatus};
use crate::workspace::{Baseline, generated};

/// A file that is in the worktree and was not committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub why: Omission,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Omission {
    /// Preparing the worktree wrote it.
    Setup,
    AgentState,
    /// Dependencies or a tool's cache.
    ToolOutput,
    Credentials,
    /// It would take the commit past the policy's `maxFiles` or `maxBytes`.
    TooLarge,
    /// It lies where tools keep their output, and is just like a tracked file that is gone.
    MovedAmongOutput,
    /// It looks like source code, and an ignore rule hides it.
    Ignored,
}

impl Omission {
    /// Whether the file may well be work, which only its author can tell.
    pub fn is_doubtful(self) -> bool {
        matches!(self, Self::TooLarge | Self::MovedAmongOutput | Self::Ignored)
    }
}

impl LeftOut {
    /// What people and agents are told of it. Most files are left out quietly.
    pub fn notice(&self) -> Option<String> {
        let why = match self.why {
            Omission::Setup | Omission::AgentState | Omission::ToolOutput => return None,
            Omission::Credentials => "may hold credentials",
            Omission::TooLarge => "over the size limit of a commit",
            Omission::MovedAmongOutput => "moved to where tools keep their output",
            Omission::Ignored => "hidden by an ignore rule",
        };
        Some(format!("{} ({why})", text::printable(&self.path)))
    }
}

/// A file that was left out in doubt, as it was when the agent was told.
#[derive(Serialize, Deserialize)]
struct Question {
    why: Omission,
    bytes: u64,
}

fn questions_path(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("delivery-asked-about.json")
}

/// The work, and the rest with the reason for each.
type Division = (Vec<Leftover>, Vec<(Leftover, Omission)>);

pub(super) struct Selection<'a> {
    commit: &'a WorkCommit<'a>,
    workdir: &'a Path,
    pub baseline: Baseline,
    local_files: LocalFiles,
    /// The files that the last commit left out, and that the agent can have committed with `git add`.
    asked_about: BTreeMap<String, Question>,
    /// Found only when a file is about to be left out.
    removed: OnceCell<Result<RemovedFiles<'a>>>,
    /// The head whose commits have become staged changes again.
    pub taken_back: Option<Oid>,
}

impl<'a> Selection<'a> {
    pub fn new(commit: &'a WorkCommit<'a>) -> Result<Self> {
        let (workdir, baseline) = (commit.worktree.require_workdir()?, Baseline::read(commit.worktree)?);
        let local_files = LocalFiles::new(&commit.policy.hygiene);
        let asked_about = files::read_json(&questions_path(commit.worktree))?.unwrap_or_default();
        Ok(Self { commit, workdir, baseline, local_files, asked_about, removed: OnceCell::new(), taken_back: None })
    }

    fn removed(&self) -> Result<&RemovedFiles<'a>> {
        let WorkCommit { worktree, target, .. } = *self.commit;
        let find = || {
            let head = self.commit.head()?;
            RemovedFiles::since(worktree, worktree.merge_base(head, target).unwrap_or(head))
        };
        self.removed.get_or_init(find).as_ref().map_err(Error::clone)
    }

    /// Notes which files the agent is about to be asked about.
    pub fn note_questions(&self, left_out: &[LeftOut]) -> Result<()> {
        let question =
            |file: &LeftOut| (file.path.clone(), Question { why: file.why, bytes: self.size(file.path.as_ref()) });
        let questions: BTreeMap<_, _> = left_out.iter().filter(|file| file.why.is_doubtful()).map(question).collect();
        let path = questions_path(self.commit.worktree);
        if questions.is_empty() { files::remove(&path) } else { files::write_json(&path, &questions) }
    }

    fn size(&self, path: &Path) -> u64 {
        self.workdir.join(path).symlink_metadata().map_or(0, |file| file.len())
    }

    fn content(&self, file: &Leftover) -> Vec<u8> {
        std::fs::read(file.path_in(self.workdir)).unwrap_or_default()
    }

    fn is_named(&self, path: &str) -> bool {
        self.commit.named_files.iter().any(|named| named == path)
    }

    /// Whether `file` is new, and nobody has asked for it: by naming it, by committing it, or by adding it when asked.
    fn is_unasked(&self, file: &Leftover) -> bool {
        let was_committed =
            |head| self.commit.worktree.entry(head, &file.path, |_| Ok(())).is_ok_and(|it| it.is_some());
        let was_confirmed = file.index == b'A' && self.asked_about.contains_key(&file.path);
        file.is_new() && !was_confirmed && !self.is_named(&file.path) && !self.taken_back.is_some_and(was_committed)
    }

    pub fn is_from_setup(&self, path: &str) -> bool {
        !self.is_named(path) && self.baseline.is_prepared(path)
    }

    /// Why `path` belongs in no commit, whoever makes it.
    pub fn local_file(&self, path: &str, is_new: bool, content: impl Fn() -> Vec<u8>) -> Result<Option<Omission>> {
        // An included key may be ignored only where it was, and the agent has moved its folder.
        let is_untracked =
            |old: &str| matches!(self.commit.worktree.entry(self.commit.target, old, |_| Ok(())), Ok(None));
        if is_new && !self.is_named(path) && self.baseline.moved_from(path, &content).is_some_and(is_untracked) {
            return Ok(Some(Omission::Setup));
        }
        let Some(why) = self.looks_local(path, is_new, &content) else { return Ok(None) };
        Ok((!self.removed()?.has_unchanged(path, content)).then_some(why))
    }

    fn looks_local(&self, path: &str, is_new: bool, content: impl Fn() -> Vec<u8>) -> Option<Omission> {
        if self.local_files.is_agent_state(path) {
            return Some(Omission::AgentState);
        }
        let WorkCommit { worktree, target, .. } = self.commit;
        let before_a_move = || worktree.blob(self.removed().ok()?.namesakes(path).next()?.blob).ok();
        let on_target = || worktree.file(*target, path).ok()?.or_else(before_a_move);
        if self.local_files.is_edit_of_shared_env_file(path, on_target, &content) {
            return None;
        }
        let is_in_doubt = is_new && !self.is_named(path);
        self.local_files.holds_credentials(path, is_in_doubt, content).then_some(Omission::Credentials)
    }

    pub fn divide(&self, leftovers: Vec<Leftover>) -> Result<Division> {
        let is_merging = is_merging(self.commit.worktree);
        let (mut work, mut new_files, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for file in leftovers {
            // A merge has staged the other side's files, and leaving one out would undo somebody's work.
            if (is_merging && file.file == b' ') || conflicts::is_unmerged(&file) {
                work.push(file);
            } else if let Some(why) = self.omission(&file)? {
                left_out.push((file, why));
            } else if self.is_unasked(&file) && !(is_merging && file.index == b'A') {
                new_files.push(file);
            } else {
                work.push(file);
            }
        }
        let too_large = self.too_large(&new_files)?;
        for file in new_files {
            if too_large.contains(&file.path) { left_out.push((file, Omission::TooLarge)) } else { work.push(file) }
        }
        Ok((work, left_out))
    }

    fn omission(&self, file: &Leftover) -> Result<Option<Omission>> {
        let path = &file.path;
        if self.is_from_setup(path) {
            return Ok(Some(Omission::Setup));
        }
        // Removing a file leaks nothing.
        if file.file == b'D' || file.index == b'D' {
            return Ok(None);
        }
        if self.is_unasked(file) {
            // One that was too large together with the rest would fit by itself now.
            let unanswered =
                self.asked_about.get(path).filter(|asked| asked.bytes == self.size(&file.path_in(self.workdir)));
            if let Some(asked) = unanswered {
                return Ok(Some(asked.why));
            }
            if self.is_tool_output(path) && !self.is_moved_with_its_folder(path)? {
                let is_moved = self.removed()?.has_unchanged(path, || self.content(file));
                return Ok(Some(if is_moved { Omission::MovedAmongOutput } else { Omission::ToolOutput }));
            }
        }
        self.local_file(path, file.is_new(), || self.content(file))
    }

    /// Whether the project tracked this file before, though its name or its folder's was that of a tool's output there too.
    fn is_moved_with_its_folder(&self, path: &str) -> Result<bool> {
        let was_the_same = |old: &RemovedFile| {
            generated::is_generated_file(&old.path)
                || (generated::tool_folders(self.workdir, &old.path).next().is_some()
                    && shared_folders(&old.path, path) > 0)
        };
        Ok(self.removed()?.namesakes(path).any(was_the_same))
    }

    /// A folder that the project tracks is its own, whatever its name: fixtures in `node_modules`, or scripts in `.build`.
    fn is_tool_output(&self, path: &str) -> bool {
        let WorkCommit { worktree, target, .. } = self.commit;
        let is_tracked = |folder: &str| {
            let Ok(Some(entry)) = worktree.entry(*target, folder, |_| Ok(())) else { return false };
            // Such a file only makes the folder exist, for a tool to fill.
            let is_placeholder = |file: &TreeEntry| [".gitkeep", ".keep", ".gitignore"].contains(&&*file.name);
            !worktree.tree(entry.id).is_ok_and(|files| files.iter().all(is_placeholder))
        };
        generated::is_generated_file(path) || generated::tool_folders(self.workdir, path).any(|it| !is_tracked(it))
    }

    /// The new files that must go for the rest to fit the size rule.
    fn too_large(&self, new_files: &[Leftover]) -> Result<HashSet<String>> {
        let rules = &self.commit.policy.hygiene;
        let size = |file: &Leftover| self.size(&file.path_in(self.workdir));
        let mut sizes: Sizes<'_> = new_files.iter().map(|file| (file.path.as_str(), size(file))).collect();
        if rules.size == Level::Off || over_the_limit(&sizes, rules.max_files, rules.max_bytes).is_empty() {
            return Ok(HashSet::new());
        }
        for moved in self.removed()?.successors(sizes.iter().map(|(path, size)| (*path, *size))) {
            sizes.remove(moved);
        }
        discount_lfs(self.commit.worktree, &mut sizes)?;
        Ok(over_the_limit(&sizes, rules.max_files, rules.max_bytes).into_iter().map(str::to_owned).collect())
    }

    /// The files that git does not see, and that are source code written since `setup`, or tracked files that were moved.
    pub fn hidden_sources(&self) -> Result<Vec<LeftOut>> {
        let ignored = status::expand(self.workdir, &WorktreeStatus::of(self.commit.worktree)?.ignored)?;
        let mut paths: BTreeSet<String> = ignored.files.iter().map(|path| as_git_prints(path)).collect();
        // A folder of output is too large to search, so only the places are tried to which a move would lead.
        for folder in ignored.generated.iter().filter(|path| path.ends_with('/')) {
            let places = self.removed()?.path_endings().map(|ending| format!("{folder}{ending}"));
            for place in places.filter(|place| self.workdir.join(place).is_file()) {
                let content = || std::fs::read(self.workdir.join(&place)).unwrap_or_default();
                if !self.baseline.is_as_left(&place) && self.removed()?.has_unchanged(&place, content) {
                    paths.insert(place);
                }
            }
        }
        let mut hidden = Vec::new();
        for path in paths.into_iter().filter(|path| !self.baseline.has(path) && !hygiene::is_agent_state(path)) {
            let content = || std::fs::read(self.workdir.join(&path)).unwrap_or_default();
            if hygiene::is_source_code(&path) || self.removed()?.has_unchanged(&path, content) {
                hidden.push(LeftOut { path, why: Omission::Ignored });
            }
        }
        Ok(hidden)
    }
}
