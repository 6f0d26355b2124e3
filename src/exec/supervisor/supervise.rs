//! The supervisor process itself.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::enclosure::Enclosure;
use super::orders::{ChildKind, Orders};
use super::signals::Listener;
use crate::base::{Error, Result, Span, text};
use crate::exec::folder::{Ended, Ending, GRACE, RunFolder};
use crate::exec::lock::is_locked;
use crate::exec::process::Process;
use crate::exec::slot::{Booking, Owner, TOKEN_VARIABLE};
use crate::exec::{self, Lock, command, files};

/// How often the limits are looked at. The command's own end is noticed at once.
const TICK: Duration = Duration::from_millis(50);

/// Runs `argv` by the orders in `folder`, and leaves the result there.
///
/// `mask` makes the command line fit for others to read. `complain` hears why the command could not be started.
pub fn supervise(
    folder: &Path,
    argv: &[OsString],
    mask: impl FnOnce(&str) -> String,
    complain: impl FnOnce(&Error),
) -> Result<()> {
    let folder = RunFolder::at(folder.to_owned());
    let Some(orders) = files::read_json::<Orders>(&folder.orders())? else { return Ok(()) };
    let enclosure =
        Enclosure::new(orders.is_detached()).context("could not set a command apart from other processes")?;
    let _lock = orders.lock.as_deref().map(Lock::acquire).transpose()?;
    // Our caller may have been killed, and its successor may have had the lock before us.
    if !folder.orders().exists() {
        return Ok(());
    }

    let began = Instant::now();
    let mut command = command::new(argv, None);
    command.env(folder.marker(), "1");
    if orders.booking.is_some() {
        command.env(TOKEN_VARIABLE, folder.token());
    }
    let ending = match enclosure.spawn(&mut command) {
        Ok(child) => {
            let mailbox = (orders.kind == ChildKind::Foreground).then(|| folder.signals());
            let listener = Listener::start(mailbox).context("could not listen for signals");
            let process = Process::with_id(child.id());
            let heartbeat = orders.booking.as_ref().map(|booking| {
                let words: Vec<_> =
                    argv.iter().map(|word| text::shell_quote(&word.to_string_lossy()).into_owned()).collect();
                Heartbeat::new(booking, folder.token(), mask(&words.join(" ")), process)
            });
            let _ = files::write_json(&folder.command(), &process);
            let mut supervision = Supervision {
                folder: &folder,
                orders: &orders,
                enclosure,
                child,
                // If this fails the caller stands in for us, as it does when we are killed.
                listener: listener?,
                heartbeat,
                began,
                output_length: 0,
                last_output: began,
            };
            supervision.see_to_the_end()
        }
        Err(error) => {
            let message = format!("could not run `{}`: {error}", argv[0].display());
            complain(&Error::io(message).hint("check its name, its permissions and PATH"));
            Ending::Exited(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
        }
    };
    if let Some(booking) = &orders.booking {
        let _ = files::remove(&booking.slot.record());
    }
    if orders.kind != ChildKind::Agent && has_lost_its_caller(&folder) {
        folder.remove();
        return Ok(());
    }
    files::write_json(&folder.result(), &Ended { ending, took: began.elapsed() })
}

fn has_lost_its_caller(folder: &RunFolder) -> bool {
    matches!(is_locked(&folder.caller_lock()), Ok(false))
}

struct Supervision<'a> {
    folder: &'a RunFolder,
    orders: &'a Orders,
    enclosure: Enclosure,
    child: Child,
    listener: Listener,
    heartbeat: Option<Heartbeat>,
    began: Instant,
    output_length: u64,
    last_output: Instant,
}

impl Supervision<'_> {
    fn see_to_the_end(&mut self) -> Ending {
        let ending = loop {
            if let Some(heartbeat) = &mut self.heartbeat {
                heartbeat.beat_if_due();
            }
            if let Some(code) = self.enclosure.reap(&mut self.child) {
                // A signal that is sent to many processes may end the command a moment before it reaches us.
                let margin = if code > 128 { TICK * 4 } else { Duration::ZERO };
                break if self.listener.is_interrupted_within(margin) {
                    Ending::Interrupted
                } else {
                    Ending::Exited(code)
                };
            }
            if let Some(ending) = self.limit_reached() {
                break ending;
            }
            self.listener.pause(&self.child, TICK);
        };
        match ending {
            // What an agent left running would write beside its reviewer.
            Ending::Exited(_) if self.orders.kind == ChildKind::Agent => {
                self.enclosure.end_all(self.folder.marker(), Duration::from_secs(1));
            }
            Ending::Exited(_) if self.orders.ends_its_jobs => self.enclosure.end_jobs(Duration::from_secs(1)),
            Ending::Exited(_) => {}
            _ => self.enclosure.end_all(self.folder.marker(), GRACE),
        }
        ending
    }

    fn limit_reached(&mut self) -> Option<Ending> {
        let length = self.orders.stdout.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |file| file.len());
        if length != self.output_length {
            self.output_length = length;
            self.last_output = Instant::now();
        }
        let is_abandoned = self.orders.kind == ChildKind::Check && has_lost_its_caller(self.folder);
        if is_abandoned || self.listener.is_interrupted() {
            Some(Ending::Interrupted)
        } else if !self.folder.path().exists() && self.orders.kind == ChildKind::Agent {
            // Its worktree was removed, and its lease with it.
            Some(Ending::Stopped)
        } else if self.orders.timeout.is_some_and(|limit| self.began.elapsed() >= limit) {
            Some(Ending::TimedOut)
        } else if self.orders.silence.is_some_and(|limit| self.last_output.elapsed() >= limit) {
            Some(Ending::Silent)
        } else {
            self.folder.demanded_ending()
        }
    }
}

/// Keeps a build slot's owner record fresh.
struct Heartbeat {
    record: PathBuf,
    owner: Owner,
    due: Instant,
}

impl Heartbeat {
    fn new(booking: &Booking, token: String, command: String, build: Process) -> Self {
        let owner = Owner {
            worker: booking.worker.clone(),
            task: booking.task.clone(),
            command,
            folder: std::env::current_dir().unwrap_or_default().display().to_string(),
            host: exec::hostname(),
            since: exec::now(),
            heartbeat: exec::now(),
            trust_seconds: booking.trust_seconds,
            token,
            supervisor: Process::current(),
            build,
        };
        Self { record: booking.slot.record(), owner, due: Instant::now() }
    }

    fn beat_if_due(&mut self) {
        if Instant::now() >= self.due {
            let interval = Span(self.owner.trust_seconds).duration() / 4;
            self.due = Instant::now() + interval.clamp(Duration::from_millis(250), Duration::from_secs(15));
            self.owner.heartbeat = exec::now();
            let _ = files::write_json(&self.record, &self.owner);
        }
    }
}
