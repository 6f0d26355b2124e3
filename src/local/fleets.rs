//! The fleets of this clone. Each run that one has worked on has a folder, with the fleet's name, command and lock.

use std::path::{Path, PathBuf};

use super::clone_id;
use crate::base::Result;
use crate::exec::{Lock, files};
use crate::git::Repo;
use crate::model::StoppedFleet;
use crate::model::plan::{Id, Key};
use crate::model::record::Worker;

/// They belong to the plan's clone.
pub struct Fleets<'a>(pub &'a Repo);

impl Fleets<'_> {
    fn root(&self) -> PathBuf {
        self.0.state_dir().join("fleet")
    }

    pub fn folder(&self, run: &Id) -> PathBuf {
        self.root().join(run.key().as_str())
    }

    /// Names the run that a fleet last opened by itself in `repository`.
    pub fn current_run_file(&self, repository: &Id) -> PathBuf {
        self.root().join(format!("{}.run.json", repository.key()))
    }

    /// Held by a fleet while it starts, and by whoever tries the fleets' own locks, who would else look like a fleet.
    pub fn turn_path(&self) -> PathBuf {
        self.root().join("setup.lock")
    }

    /// The lock that the fleet in `folder` holds for as long as it runs.
    pub fn lock_path(folder: &Path) -> PathBuf {
        folder.join("lock")
    }

    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        Ok(files::list(&self.root())?.into_iter().filter(|path| path.is_dir()).collect())
    }

    /// The same name again after a restart is what makes the claims of the fleet that was killed ours. A copy of the
    /// clone has none, or it would take the claims of a fleet that is still at work.
    pub fn name(&self, folder: &Path) -> Result<Option<Worker>> {
        let this_clone = clone_id(self.0)?;
        let is_copy = files::read_json::<String>(&folder.join("clone.json"))?.is_some_and(|clone| clone != this_clone);
        if is_copy { Ok(None) } else { files::read_json(&folder.join("name.json")) }
    }

    pub fn keep_name(&self, folder: &Path, name: &Worker) -> Result<()> {
        files::write_json(&folder.join("name.json"), name)?;
        files::write_json(&folder.join("clone.json"), &clone_id(self.0)?)
    }

    pub fn keep_command(&self, folder: &Path, command: &str) -> Result<()> {
        files::write_json(&folder.join("command.json"), &command)
    }

    /// The command that starts the fleet in `folder` again with its last limits, or else one with the user's defaults.
    pub fn command(&self, folder: &Path) -> String {
        let kept = files::read_json(&folder.join("command.json")).ok().flatten();
        kept.unwrap_or_else(|| format!("git delivery fleet --run {}", run_of(folder)))
    }

    /// `_turn` is the lock at [`Self::turn_path`]. None of these fleets can start again while that is held.
    pub fn stopped(&self, _turn: &Lock) -> Result<Vec<StoppedFleet>> {
        let mut stopped = Vec::new();
        for folder in self.folders()? {
            if let Some(name) = self.name(&folder)?
                && Lock::try_existing(&Self::lock_path(&folder))?.is_some()
            {
                stopped.push(StoppedFleet { run: run_of(&folder), name, command: self.command(&folder) });
            }
        }
        Ok(stopped)
    }
}

fn run_of(folder: &Path) -> Key {
    Key::of(&folder.file_name().unwrap_or_default().to_string_lossy())
}
