//! What a caller tells its supervisor.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::exec::slot::Booking;

/// The table in the parent module says how the kinds differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ChildKind {
    Foreground,
    Check,
    Agent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Orders {
    pub kind: ChildKind,
    /// The supervisor holds this lock for as long as the command runs.
    pub lock: Option<PathBuf>,
    pub booking: Option<Booking>,
    /// The files that the command's output goes to. `None` is the caller's own.
    pub stdout: Option<PathBuf>,
    pub stderr: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub silence: Option<Duration>,
    /// What the command has started with `&` ends with it.
    #[serde(default)]
    pub ends_its_jobs: bool,
}

impl Orders {
    /// Whether the command runs in a session of its own, out of reach of the terminal.
    ///
    /// A check in the build slot does, so that Ctrl-Z on its caller does not stop every build on the machine.
    /// One outside keeps the terminal, where `setup` may ask for a password.
    pub fn is_detached(&self) -> bool {
        match self.kind {
            ChildKind::Foreground => false,
            ChildKind::Check => self.booking.is_some(),
            ChildKind::Agent => true,
        }
    }
}
