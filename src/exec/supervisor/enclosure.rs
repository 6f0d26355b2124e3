//! Keeping hold of every process that a command starts, by the best means that each platform has.
//!
//! Linux makes the supervisor the parent of every orphan below it, and Windows keeps them all in a job object. On
//! other systems an orphan is known by its session or by a variable in its environment; one that sheds both escapes.

use std::io;
use std::process::{Child, Command};
use std::time::Duration;

use crate::exec::command::exit_code;
use crate::exec::process::{Family, Process};

#[cfg(unix)]
pub(super) struct Enclosure {
    is_detached: bool,
}

#[cfg(unix)]
impl Enclosure {
    pub fn new(is_detached: bool) -> io::Result<Self> {
        if is_detached {
            rustix::process::setsid()?;
        }
        // Some emulators and sandboxes refuse this, which leaves the means of other systems.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Ok(Self { is_detached })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        if self.is_detached {
            // A script's `kill 0` must not reach the supervisor.
            std::os::unix::process::CommandExt::process_group(command, 0);
        }
        command.spawn()
    }

    /// The command's exit code, once it has ended. Also clears away the orphans that have ended.
    pub fn reap(&self, child: &mut Child) -> Option<u8> {
        use std::os::unix::process::ExitStatusExt;

        use rustix::process::{Pid, WaitOptions, wait};

        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == Pid::from_child(child) {
                return Some(exit_code(std::process::ExitStatus::from_raw(status.as_raw())));
            }
        }
        None
    }

    pub fn end_all(&self, marker: String, grace: Duration) {
        Self::end(Family { roots: vec![Process::current()], marker: Some(marker), session: self.session() }, grace);
    }

    /// Ends what is left in the command's session. A daemon has left that.
    pub fn end_jobs(&self, grace: Duration) {
        Self::end(Family { session: self.session(), ..Family::default() }, grace);
    }

    fn session(&self) -> Option<u32> {
        self.is_detached.then(std::process::id)
    }

    fn end(family: Family, grace: Duration) {
        use rustix::process::{WaitOptions, wait};

        // With no child left there is no orphan either, and reading the whole table of processes can be spared.
        #[cfg(target_os = "linux")]
        if matches!(rustix::process::child_subreaper(), Ok(Some(_))) && wait(WaitOptions::NOHANG).is_err() {
            return;
        }
        family.end(grace);
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
}

#[cfg(windows)]
pub(super) struct Enclosure {
    job: win32job::Job,
}

#[cfg(windows)]
impl Enclosure {
    /// The supervisor joins the job itself, so that its child is a member from its first instruction.
    pub fn new(_is_detached: bool) -> io::Result<Self> {
        let job = win32job::Job::create()?;
        job.assign_current_process()?;
        Ok(Self { job })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.spawn()
    }

    pub fn reap(&self, child: &mut Child) -> Option<u8> {
        child.try_wait().ok()?.map(exit_code)
    }

    pub fn end_all(&self, marker: String, grace: Duration) {
        let members = self.job.query_process_id_list().unwrap_or_default();
        let roots = members.into_iter().map(|pid| Process::with_id(pid as u32)).chain([Process::current()]).collect();
        Family { roots, marker: Some(marker), session: None }.end(grace);
    }

    /// Nothing here tells a job from a daemon.
    pub fn end_jobs(&self, _grace: Duration) {}
}
