//! Opening a repository, and its places and config.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Context;
use gix::bstr::ByteSlice;
use gix::odb::store::init::Slots;

use super::{Git, settings};
use crate::base::{Error, Result};
use crate::exec::files;

#[derive(Clone)]
pub struct Repo {
    /// Shared by copies, since each handle sets up buffers of its own.
    pub(super) gix: Rc<gix::Repository>,
    git_dir: PathBuf,
    common_dir: PathBuf,
    workdir: Option<PathBuf>,
    /// These are found when first asked for, since that opens another repository.
    primary_checkout: OnceCell<Option<PathBuf>>,
    checkout_of_bare: OnceCell<Option<PathBuf>>,
}

impl Repo {
    /// The repository that this process stands in, as git would find it.
    pub fn here() -> Result<Self> {
        let found = gix::ThreadSafeRepository::discover_with_environment_overrides_opts(
            ".",
            Default::default(),
            |options, _| with_our_options(options),
        );
        found.map(Self::new).map_err(|error| {
            Error::usage(format!("not in a git repository: {error}")).hint("change to one, or make one with `git init`")
        })
    }

    /// The repository whose worktree or git folder is exactly `path`.
    pub fn open(path: &Path) -> Result<Self> {
        // The copy leaves out GIT_WORK_TREE and the like, which describe the repository we stand in.
        let options = with_our_options(gix::open::Options::default().clone_without_trust());
        let opened = gix::ThreadSafeRepository::open_opts(path, options)
            .with_context(|| format!("could not open the repository at {}", path.display()));
        opened.map(Self::new).map_err(|error| {
            let error = Error::from(error);
            if !path.join(".git").is_file() {
                return error;
            }
            error.hint("if its clone was moved, run `git worktree repair` in the clone")
        })
    }

    fn new(shared: gix::ThreadSafeRepository) -> Self {
        let mut gix = shared.to_thread_local();
        // Records are alike, so packs hold them as long chains of deltas.
        gix.objects.set_pack_cache(|| Box::<gix::odb::pack::cache::lru::StaticLinkedList<64>>::default());
        let (git_dir, common_dir) = (files::canonical(gix.git_dir()), files::canonical(gix.common_dir()));
        let workdir = gix.workdir().map(files::canonical);
        settings::add_linked_includes(&mut gix, &common_dir);
        let (primary_checkout, checkout_of_bare) = (OnceCell::new(), OnceCell::new());
        Self { gix: Rc::new(gix), git_dir, common_dir, workdir, primary_checkout, checkout_of_bare }
    }

    /// What makes a copy on another thread.
    pub fn for_thread(&self) -> impl FnOnce() -> Self + Send + use<> {
        let Self { gix, git_dir, common_dir, workdir, primary_checkout, checkout_of_bare } = self.clone();
        let gix = gix::Repository::clone(&gix);
        move || Self { gix: Rc::new(gix), git_dir, common_dir, workdir, primary_checkout, checkout_of_bare }
    }

    pub fn gix(&self) -> &gix::Repository {
        &self.gix
    }

    /// This worktree's own git folder.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The git folder that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Where this clone keeps our files.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("delivery")
    }

    pub fn workdir(&self) -> Option<&Path> {
        self.workdir.as_deref()
    }

    pub fn require_workdir(&self) -> Result<&Path> {
        self.workdir().ok_or_else(|| {
            Error::usage(format!("{} has no working tree", self.git_dir.display())).hint("run this in a checkout")
        })
    }

    /// The checkout that the other worktrees were added to; for a bare repository, the repository itself.
    pub fn primary(&self) -> &Path {
        match (&self.workdir, self.common_dir.parent()) {
            (Some(workdir), _) if self.git_dir == self.common_dir => workdir,
            (_, Some(parent)) if self.common_dir.ends_with(".git") => parent,
            // The git folder of a submodule is inside its superproject's, and names the checkout in its settings.
            _ => self.primary_checkout().unwrap_or(&self.common_dir),
        }
    }

    /// [`Repo::primary`], unless the repository is bare.
    fn primary_checkout(&self) -> Option<&Path> {
        if self.git_dir == self.common_dir {
            return self.workdir();
        }
        // A bare repository may be called `.git` too, and only its own settings tell.
        let find = || {
            let primary = Self::open(&self.common_dir).ok()?;
            // For a git folder that stands apart and names no checkout, gix can only guess.
            primary.workdir.filter(|workdir| workdir.join(".git").exists())
        };
        self.primary_checkout.get_or_init(find).as_deref()
    }

    /// The checkout whose ignored files and environment new worktrees get. It is the primary one, or in a bare clone
    /// the worktree that is on the clone's own branch.
    pub fn users_checkout(&self) -> Option<&Path> {
        let find = || {
            let branch = Self::open(&self.common_dir).ok()?.current_branch()?;
            let mut worktrees = self.worktrees().ok()?.into_iter();
            worktrees.find(|worktree| worktree.branch.as_ref() == Some(&branch)).map(|worktree| worktree.path)
        };
        self.primary_checkout().or_else(|| self.checkout_of_bare.get_or_init(find).as_deref())
    }

    /// [`Repo::users_checkout`], or with none the repository itself.
    pub fn users_folder(&self) -> &Path {
        self.users_checkout().unwrap_or_else(|| self.primary())
    }

    /// Whether both are worktrees of one clone.
    pub fn is_same_clone(&self, other: &Self) -> bool {
        self.common_dir == other.common_dir
    }

    /// A `git` command in this worktree.
    pub fn git(&self) -> Git {
        match &self.workdir {
            Some(workdir) if workdir.join(".git").exists() => Git::at(workdir),
            Some(workdir) => self.git_with_files_in(workdir),
            None => Git::at(&self.git_dir).env("GIT_DIR", &self.git_dir),
        }
    }

    pub(super) fn git_with_files_in(&self, folder: &Path) -> Git {
        Git::at(folder).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", folder)
    }

    /// The last value of `key`, where an empty one counts as unset.
    pub fn config(&self, key: &str) -> Option<String> {
        self.gix
            .config_snapshot()
            .string(key)
            .map(|value| value.to_str_lossy().into_owned())
            .filter(|value| !value.is_empty())
    }

    pub fn config_all(&self, key: &str) -> Vec<String> {
        let values = self.gix.config_snapshot().plumbing().strings(key).unwrap_or_default();
        values.iter().map(|value| value.to_str_lossy().into_owned()).collect()
    }

    pub fn config_bool(&self, key: &str) -> Option<bool> {
        self.gix.config_snapshot().boolean(key)
    }

    /// A path from config: `~` is expanded, and a relative one starts at the primary checkout.
    pub fn config_path(&self, key: &str) -> Result<Option<PathBuf>> {
        let path = self
            .gix
            .config_snapshot()
            .trusted_path(key)
            .with_context(|| format!("could not read `{key}` from git config"))?;
        Ok(path.map(|path| self.primary().join(path)))
    }

    /// The names in `[section "name"]` headers.
    pub fn config_subsections(&self, section: &str) -> Vec<String> {
        let config = self.gix.config_snapshot();
        let sections = config.plumbing().sections_by_name(section).into_iter().flatten();
        let mut names: Vec<String> =
            sections.filter_map(|section| Some(section.header().subsection_name()?.to_string())).collect();
        names.sort();
        names.dedup();
        names
    }
}

fn with_our_options(options: gix::open::Options) -> gix::open::Options {
    // gix gives each new pack the next slot of a ring. If it comes round to a slot whose pack a repack has just removed,
    // it loses sight of the new pack. With its default of a tenth to spare, a fleet's job meets that in one night.
    let slots = Slots::AsNeededByDiskState { multiplier: 4.0, minimum: 512 };
    options.cli_overrides(settings::of_command_line()).object_store_slots(slots)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_that_was_opened_before_a_repack_finds_every_later_object() {
        let dir = tempfile::tempdir().unwrap();
        let git = || Git::at(dir.path()).env("GIT_DIR", dir.path());
        git().args(["init", "--quiet", "--bare"]).run().unwrap();
        let in_own_pack = |number: usize| {
            let blob = git().args(["hash-object", "-w", "--stdin"]).input(number.to_string()).text().unwrap();
            git().args(["pack-objects", "--quiet", "objects/pack/pack"]).input(format!("{blob}\n")).run().unwrap();
            git().arg("prune-packed").run().unwrap();
            blob.parse().unwrap()
        };
        // Git repacks by itself at 50.
        let earlier: Vec<_> = (0..50).map(in_own_pack).collect();
        let repo = Repo::open(dir.path()).unwrap();
        assert!(earlier.iter().all(|blob| repo.blob(*blob).is_ok()));

        git().args(["repack", "-a", "-d", "--keep-unreachable", "--quiet"]).run().unwrap();
        let later: Vec<_> = (50..60).map(in_own_pack).collect();
        assert_eq!(later.iter().filter(|blob| repo.blob(**blob).is_err()).count(), 0);
    }
}
