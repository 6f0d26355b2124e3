//! One scheduled turn of a worker: its lock, and the command that does the work.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::process::Command;
use std::time::Duration;

use crate::base::{Context, Error, Kind, Result, fingerprint, json};
use crate::flow::Session;
use crate::record::Worker;
use crate::rules::queue::Next;
use crate::slot::{Request, Slots, Turn};

/// The sole right to act as one worker in this clone. It is a slot of the worker's own, so it outlasts a killed
/// caller for as long as the command runs, and a daemon that the command leaves does not hold it.
pub struct Tick(Turn);

impl Session {
    /// Fails at once if an earlier tick of `worker` is still running.
    pub fn begin_tick(&self, worker: &Worker, command: Vec<OsString>) -> Result<Tick> {
        let slots = Slots {
            dir: self.settings().plan.state_dir().join("ticks").join(fingerprint(worker.as_str())),
            count: 1,
            program: std::env::current_exe().context(|| "find this program's path")?,
        };
        let request =
            Request { worker: Some(worker.to_string()), patience: Some(Duration::ZERO), ..Request::new(command) };
        slots.wait(&request, |_| Ok(())).map(Tick).map_err(|error| match error.kind {
            Kind::Conflict => Error::conflict(format!("an earlier tick of {worker} is still running"))
                .hint("let it finish; to work beside it, pass another name to --worker"),
            _ => error,
        })
    }
}

impl Tick {
    /// Runs the command with `next` as JSON on its standard input, passing on signals, and gives its exit code.
    pub fn run(self, next: &Next, configure: impl FnOnce(&mut Command)) -> Result<u8> {
        // A file, so that a command which never reads its input cannot stall us.
        let input = tempfile::tempfile().and_then(|mut file| {
            file.write_all(json::pretty(next).as_bytes()).and_then(|()| file.rewind()).map(|()| file)
        });
        let input = input.context(|| "write the action to a temporary file")?;
        let variables = [
            ("GIT_DELIVERY_TASK", next.task.as_ref().map(ToString::to_string)),
            ("GIT_DELIVERY_WORKER", next.worker.as_ref().map(ToString::to_string)),
            ("GIT_DELIVERY_EPOCH", next.epoch.map(|epoch| epoch.to_string())),
            ("GIT_DELIVERY_RUN", next.run.as_ref().map(ToString::to_string)),
        ];
        let running = self.0.start(|command| {
            for (name, value) in variables {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            configure(command.stdin(input));
        })?;
        running.relay_signals()?;
        running.wait()
    }
}
