//! Other processes: whether one still runs, who started whom, and ending all that a command started.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

/// One process. Its ID is given out again after it ends, so the time at which it started is part of its identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// In seconds since 1970. `None` if the system did not say; such a process is never taken to be running.
    pub started: Option<u64>,
}

impl Process {
    pub fn current() -> Self {
        Self::with_id(std::process::id())
    }

    /// The process that has this ID now. Ask only for an ID that cannot have been given out again, such as a child's.
    pub fn with_id(pid: u32) -> Self {
        inspect(pid, Self::of).unwrap_or(Self { pid, started: None })
    }

    fn of(entry: &sysinfo::Process) -> Self {
        Self { pid: entry.pid().as_u32(), started: Some(entry.start_time()) }
    }

    pub fn is_running(self) -> bool {
        inspect(self.pid, |entry| Self::of(entry) == self && is_alive(entry)) == Some(true)
    }

    /// Whether it has been stopped, as by Ctrl-Z.
    pub(super) fn is_suspended(self) -> bool {
        inspect(self.pid, |entry| Self::of(entry) == self && entry.status() == ProcessStatus::Stop) == Some(true)
    }

    /// Whether this process started the current one, directly or through others.
    pub(super) fn is_ancestor(self) -> bool {
        let parent_of = |pid: &u32| inspect(*pid, |entry| entry.parent().map(Pid::as_u32))?;
        // Windows keeps the ID of a parent that has ended, so the chain can be a circle.
        let mut chain = std::iter::successors(Some(std::process::id()), parent_of).take(256);
        chain.any(|pid| pid == self.pid) && self.is_running()
    }
}

/// A command and every process that it started, but never the current process.
#[derive(Debug, Default)]
pub(super) struct Family {
    /// These and all below them belong to it.
    pub roots: Vec<Process>,
    /// So does a process with this variable in its environment, which is how one that lost its parent is found.
    pub marker: Option<String>,
    /// So does any other process of this session. Only its leader may name it, since only then is the ID known to be current.
    pub session: Option<u32>,
}

impl Family {
    /// Asks every member to end, kills those that have not after `grace`, and returns when none is left.
    pub fn end(mut self, grace: Duration) {
        /// A process of another user, or one that waits for a dead disk, cannot be killed.
        const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
        let began = Instant::now();
        let mut asked = Vec::new();
        let mut pause = Duration::from_millis(2);
        while began.elapsed() < grace + GIVE_UP_AFTER {
            let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
            let Some(table) = read_table(ProcessesToUpdate::All, details) else { return };
            let members = self.members(&table);
            if members.is_empty() {
                return;
            }
            for member in members {
                if began.elapsed() >= grace {
                    member.kill();
                } else if !asked.contains(&Process::of(member)) {
                    asked.push(Process::of(member));
                    // Windows has no way to ask.
                    if member.kill_with(Signal::Term).is_none() {
                        member.kill();
                    }
                }
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }

    /// Whether `test` holds for a member, of which it is told `details`.
    pub fn any(mut self, details: ProcessRefreshKind, test: impl Fn(&sysinfo::Process) -> bool) -> bool {
        read_table(ProcessesToUpdate::All, details).is_some_and(|table| self.members(&table).into_iter().any(test))
    }

    /// The live members, parents first. Each becomes a root, so that it is still known once its parent has ended.
    fn members<'a>(&mut self, table: &'a System) -> Vec<&'a sysinfo::Process> {
        let marker = self.marker.as_ref().map(|name| OsString::from(format!("{name}=1")));
        let belongs = |entry: &&sysinfo::Process| {
            self.roots.contains(&Process::of(entry))
                || marker.as_ref().is_some_and(|marker| entry.environ().contains(marker))
                || self
                    .session
                    .map(Pid::from_u32)
                    .is_some_and(|leader| entry.session_id() == Some(leader) && entry.pid() != leader)
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) = table.processes().values().partition(belongs);
        members.sort_by_key(|member| (member.start_time(), member.pid()));
        let mut next = 0;
        while let Some(&parent) = members.get(next) {
            // On Windows an older process may name, as its parent, an ID that has since been given out again.
            let is_child = |entry: &mut &sysinfo::Process| {
                entry.parent() == Some(parent.pid()) && entry.start_time() >= parent.start_time()
            };
            members.extend(others.extract_if(.., is_child));
            next += 1;
        }
        self.roots = members.iter().copied().map(Process::of).collect();
        members.retain(|member| is_alive(member) && member.pid().as_u32() != std::process::id());
        members
    }
}

/// Zombies do not count: in a container with no init, nobody reaps them.
fn is_alive(entry: &sysinfo::Process) -> bool {
    !matches!(entry.status(), ProcessStatus::Zombie | ProcessStatus::Dead)
}

fn inspect<T>(pid: u32, look: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read_table(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing())?.process(pid).map(look)
}

fn read_table(which: ProcessesToUpdate<'_>, details: ProcessRefreshKind) -> Option<System> {
    let mut table = System::new().ok()?;
    table.refresh_processes_specifics(which, true, details.without_tasks());
    Some(table)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_with_a_recorded_id_is_neither_taken_for_it_nor_ended() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let stranger = Process::with_id(child.id());
        for started in [None, stranger.started.map(|started| started - 1)] {
            let recorded = Process { started, ..stranger };
            assert!(!recorded.is_running());
            Family { roots: vec![recorded], ..Family::default() }.end(Duration::ZERO);
            assert!(stranger.is_running());
        }
        Family { roots: vec![stranger], ..Family::default() }.end(Duration::ZERO);
        assert!(!stranger.is_running() && !child.wait().unwrap().success());
    }
}
