//! Describing a command, and starting its supervisor.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use anyhow::Context;

use super::orders::{ChildKind, Orders};
use super::running::Running;
use crate::base::{Result, Timestamp};
use crate::exec::folder::RunFolder;
use crate::exec::lock::is_locked;
use crate::exec::slot::Turn;
use crate::exec::{self, Lock, command, files};

/// Where an agent's files go. All paths are absolute.
#[derive(Clone, Debug)]
pub struct AgentFiles {
    /// The folder in which [`Running::adopt`] finds the agent again. It serves one agent at a time.
    pub home: PathBuf,
    /// Held for as long as the agent runs. The agent starts once it is free.
    pub lock: PathBuf,
    /// The agent's output is appended to these as it comes.
    pub stdout: PathBuf,
    pub stderr: PathBuf,
}

/// A command that is ready to be started under a supervisor.
#[must_use]
pub struct Launch {
    argv: Vec<OsString>,
    dir: Option<PathBuf>,
    /// `None` removes the variable.
    env: Vec<(OsString, Option<OsString>)>,
    stdin: Stdio,
    stdout: Option<Stdio>,
    lease: Option<Timestamp>,
    /// The folder in which the run's own folder is made.
    home: PathBuf,
    slot_lock: Option<Lock>,
    supervisor: Option<PathBuf>,
    orders: Orders,
}

impl Launch {
    /// A command that takes this process's place: it has its folder, its terminal and, from the start on, its signals.
    pub fn foreground(argv: &[impl AsRef<OsStr>], turn: Turn) -> Self {
        Self { stdin: Stdio::inherit(), ..Self::new(ChildKind::Foreground, argv, None, PathBuf::new()) }.in_slot(turn)
    }

    /// A command whose result the caller waits for. All that it prints goes to `log`, which is replaced.
    pub fn check(argv: &[impl AsRef<OsStr>], dir: &Path, log: &Path) -> Self {
        let log = std::path::absolute(log).unwrap_or_else(|_| log.to_owned());
        let mut launch = Self::new(ChildKind::Check, argv, Some(dir), log.with_file_name(".running"));
        launch.orders.stdout = Some(log.clone());
        launch.orders.stderr = Some(log);
        launch
    }

    /// A command that outlives a caller that is killed.
    pub fn agent(argv: &[impl AsRef<OsStr>], dir: &Path, files: AgentFiles) -> Self {
        let mut launch = Self::new(ChildKind::Agent, argv, Some(dir), files.home);
        launch.orders.lock = Some(files.lock);
        launch.orders.stdout = Some(files.stdout);
        launch.orders.stderr = Some(files.stderr);
        launch
    }

    fn new(kind: ChildKind, argv: &[impl AsRef<OsStr>], dir: Option<&Path>, home: PathBuf) -> Self {
        Self {
            argv: argv.iter().map(|word| word.as_ref().to_owned()).collect(),
            dir: dir.map(Path::to_owned),
            env: Vec::new(),
            stdin: Stdio::null(),
            stdout: None,
            lease: None,
            home,
            slot_lock: None,
            supervisor: None,
            orders: Orders {
                kind,
                lock: None,
                booking: None,
                stdout: None,
                stderr: None,
                timeout: None,
                silence: None,
                ends_its_jobs: false,
            },
        }
    }

    /// Runs a check in the build slot that `turn` has won.
    pub fn in_slot(mut self, turn: Turn) -> Self {
        self.orders.lock = turn.booking.as_ref().map(|booking| booking.slot.supervisor_lock());
        self.orders.booking = turn.booking;
        Self { home: turn.home, slot_lock: turn.lock, ..self }
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn envs(self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        variables.into_iter().fold(self, |launch, (name, value)| launch.env(name, value))
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), None));
        self
    }

    pub fn envs_remove(self, names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        names.into_iter().fold(self, Self::env_remove)
    }

    pub fn stdin(self, input: impl Into<Stdio>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    /// Sends a foreground command's standard output elsewhere.
    pub fn stdout(self, output: impl Into<Stdio>) -> Self {
        Self { stdout: Some(output.into()), ..self }
    }

    /// Ends the command after it has run this long.
    pub fn timeout(mut self, limit: Option<Duration>) -> Self {
        self.orders.timeout = limit;
        self
    }

    /// Ends the command after it has printed nothing on its standard output for this long.
    pub fn silence(mut self, limit: Option<Duration>) -> Self {
        self.orders.silence = limit;
        self
    }

    /// Once a check in the build slot has exited, ends what it has left in the background. A daemon that has detached
    /// itself stays, as those of build tools do.
    pub fn ending_its_jobs(mut self, ends_its_jobs: bool) -> Self {
        self.orders.ends_its_jobs = ends_its_jobs;
        self
    }

    /// Ends the command at this time, unless [`Running::renew`] moves it.
    pub fn lease(self, until: Timestamp) -> Self {
        Self { lease: Some(until), ..self }
    }

    /// Names the `git-delivery` program, for a caller that is another program.
    pub fn supervised_by(self, program: impl Into<PathBuf>) -> Self {
        Self { supervisor: Some(program.into()), ..self }
    }

    pub fn start(self) -> Result<Running> {
        let program = self.supervisor.map_or_else(this_program, Ok)?;
        sweep(&self.home);
        let folder = RunFolder::at(self.home.join(exec::nonce()));
        let mut supervisor = command::new(&[program], self.dir.as_deref());
        supervisor.arg("supervise").arg(folder.path()).arg("--").args(&self.argv).stdin(self.stdin);
        for (name, value) in self.env {
            match value {
                Some(value) => supervisor.env(name, value),
                None => supervisor.env_remove(name),
            };
        }
        if let Some(stdout) = self.stdout {
            supervisor.stdout(stdout);
        }
        if let (Some(stdout), Some(stderr)) = (&self.orders.stdout, &self.orders.stderr) {
            if self.orders.kind == ChildKind::Check {
                // It gets a new file, since a leftover process may still write to the old one.
                files::remove(stdout)?;
            }
            supervisor.stdout(append_to(stdout)?).stderr(append_to(stderr)?);
        }
        #[cfg(windows)]
        if self.orders.is_detached() {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(&mut supervisor, CREATE_NEW_PROCESS_GROUP);
        }

        let caller_lock = Lock::acquire(&folder.caller_lock())?;
        if self.lease.is_some() {
            folder.set_lease(self.lease)?;
        }
        files::write_json(&folder.orders(), &self.orders)?;
        let name = self.argv.first().map(|program| program.to_string_lossy()).unwrap_or_default();
        let child =
            supervisor.spawn().inspect_err(|_| folder.remove()).with_context(|| format!("could not start `{name}`"))?;
        Running::started(folder, self.orders, child, caller_lock, self.slot_lock)
    }
}

fn this_program() -> Result<PathBuf> {
    let path = std::env::current_exe().context("could not find this program's path")?;
    // An upgrade has replaced the file while a fleet runs. Linux then names a path that does not exist.
    Ok(if cfg!(target_os = "linux") && !path.exists() { "/proc/self/exe".into() } else { path })
}

fn append_to(path: &Path) -> Result<File> {
    let file = files::with_parents(path, || File::options().append(true).create(true).open(path));
    Ok(file.with_context(|| format!("could not write {}", path.display()))?)
}

/// Removes the folders of runs whose caller was killed a week or more ago.
fn sweep(home: &Path) {
    let long_ago = SystemTime::now() - Duration::from_secs(7 * 24 * 3600);
    for folder in files::list(home).unwrap_or_default().into_iter().map(RunFolder::at) {
        let is_old = folder.path().metadata().and_then(|entry| entry.modified()).is_ok_and(|time| time < long_ago);
        if is_old && matches!(is_locked(&folder.caller_lock()), Ok(false)) {
            folder.remove();
        }
    }
}
