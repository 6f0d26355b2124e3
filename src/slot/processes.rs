//! Other processes: whether one still runs, who started whom, and ending a whole tree.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// Tells it from a later process with the same ID, on systems that say.
    pub started: Option<u64>,
}

impl Process {
    pub(super) fn new(pid: u32) -> Self {
        system::find(pid).map_or(Self { pid, started: None }, |(process, _)| process)
    }

    pub(super) fn is_running(self) -> bool {
        system::find(self.pid).is_some_and(|(process, _)| process == self)
    }

    /// Asks this process and all below it to end, and kills those that have not after a few seconds.
    pub(super) fn end_tree(self) {
        let mut tree = vec![self];
        for force in [false, true] {
            tree.retain(|process| process.is_running());
            let all = system::all();
            let mut next = 0;
            while let Some(parent) = tree.get(next).copied() {
                let children = all.iter().filter(|(child, of)| *of == parent.pid && !tree.contains(child));
                tree.extend(children.map(|(child, _)| *child).collect::<Vec<_>>());
                next += 1;
            }
            tree.iter().for_each(|process| system::end(process.pid, force));
            let deadline = Instant::now() + Duration::from_secs(5);
            while tree.iter().any(|process| process.is_running()) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

/// This process and those above it.
pub(super) fn ancestors() -> Vec<Process> {
    let line = std::iter::successors(system::find(std::process::id()), |(_, parent)| system::find(*parent));
    line.take(256).map(|(process, _)| process).collect()
}

/// `find` and `all` give live processes, each with its parent's ID.
#[cfg(unix)]
mod system {
    use rustix::process::{Pid, Signal, kill_process};

    use super::Process;

    #[cfg(target_os = "linux")]
    pub fn find(pid: u32) -> Option<(Process, u32)> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // From field 3 on, after a name that may hold anything: see proc_pid_stat(5).
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let process = Process { pid, started: Some(fields.get(19)?.parse().ok()?) };
        (!matches!(fields[0], "Z" | "X")).then_some((process, fields[1].parse().ok()?))
    }

    #[cfg(target_os = "linux")]
    pub fn all() -> Vec<(Process, u32)> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| find(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn find(pid: u32) -> Option<(Process, u32)> {
        ps(&["-p", &pid.to_string()]).pop()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn all() -> Vec<(Process, u32)> {
        ps(&["-A"])
    }

    #[cfg(not(target_os = "linux"))]
    fn ps(selection: &[&str]) -> Vec<(Process, u32)> {
        let columns = ["-o", "pid=", "-o", "ppid=", "-o", "stat="];
        let output = std::process::Command::new("ps").args(selection).args(columns).output();
        let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [pid, parent, state] if !state.starts_with('Z') => {
                Some((Process { pid: pid.parse().ok()?, started: None }, parent.parse().ok()?))
            }
            _ => None,
        };
        output.map_or(Vec::new(), |output| String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect())
    }

    pub fn end(pid: u32, force: bool) {
        if let Some(pid) = pid.try_into().ok().and_then(Pid::from_raw) {
            let _ = kill_process(pid, if force { Signal::KILL } else { Signal::TERM });
        }
    }
}

/// Parents are not known here; `taskkill` finds the tree by itself.
#[cfg(not(unix))]
mod system {
    use std::process::Command;

    use super::Process;

    pub fn find(pid: u32) -> Option<(Process, u32)> {
        if pid == 0 {
            return None;
        }
        let listing = Command::new("tasklist").args(["/nh", "/fo", "csv", "/fi", &format!("PID eq {pid}")]).output();
        let is_listed = String::from_utf8_lossy(&listing.ok()?.stdout).contains(&format!(",\"{pid}\","));
        is_listed.then_some((Process { pid, started: None }, 0))
    }

    pub fn all() -> Vec<(Process, u32)> {
        Vec::new()
    }

    pub fn end(pid: u32, force: bool) {
        let _ = Command::new("taskkill").args(["/t", "/pid", &pid.to_string()]).args(force.then_some("/f")).output();
    }
}
