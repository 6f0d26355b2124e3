//! Running the policy's `setup`, `verify` and `teardown`, in a task's worktree or in a scratch one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::logs;
use super::{environment, hooks_path, own_code};
use crate::base::{Error, Result, text};
pub use crate::exec::Watcher;
use crate::exec::{Ending, Launch, SlotRequest, child, command};
use crate::git::{LOCAL_ENV, Repo};
use crate::local::{self, Binding};
use crate::model::plan::Policy;
use crate::model::plan::policy::CommandLine;
use crate::model::record::Worker;
use crate::store::Store;
use crate::words;

/// Nobody watches `teardown`, and a fleet waits for it.
const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(600);
/// What `timeout(1)` exits with.
const TIMED_OUT: u8 = 124;

words!(CommandName, "command" { Setup = "setup", Verify = "verify", Teardown = "teardown" });

/// One of the policy's commands, to be run.
pub struct PolicyCommand<'a> {
    pub name: CommandName,
    pub command: &'a CommandLine,
    pub timeout: Option<Duration>,
}

/// How a command, or a check made of several, ended.
#[derive(Clone, Debug)]
pub enum Verdict {
    Passed,
    Failed(Failure),
    TimedOut(Failure),
    /// It was ended from outside, which says nothing about the code.
    Interrupted,
}

impl Verdict {
    /// For a caller to whom running out of time is a failure like any other, and an interruption an error.
    pub fn into_failure(self) -> Result<Option<Failure>> {
        match self {
            Self::Passed => Ok(None),
            Self::Failed(failure) | Self::TimedOut(failure) => Ok(Some(failure)),
            Self::Interrupted => Err(Error::io("the command was interrupted").hint("run it again")),
        }
    }
}

/// A command of the policy that did not exit 0.
#[derive(Clone, Debug)]
pub struct Failure {
    pub command: CommandName,
    pub code: u8,
    /// The limit at which it was ended, if it was.
    pub timeout: Option<Duration>,
    pub log: PathBuf,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.timeout {
            Some(timeout) => write!(f, "`{}` timed out after {} s", self.command, timeout.as_secs()),
            None => write!(f, "`{}` failed with exit code {}", self.command, self.code),
        }
    }
}

impl PolicyCommand<'_> {
    /// `code` is `None` if the command ran out of time.
    fn verdict(&self, code: Option<u8>, log: PathBuf) -> Verdict {
        match code {
            Some(0) => Verdict::Passed,
            Some(code) => Verdict::Failed(Failure { command: self.name, code, timeout: None, log }),
            None => Verdict::TimedOut(Failure { command: self.name, code: TIMED_OUT, timeout: self.timeout, log }),
        }
    }
}

/// Refuses if this machine lacks the program that the policy's checks start with, before agents are paid to find that out.
pub fn require_program(policy: &Policy) -> Result<()> {
    // `setup` may install what `verify` runs.
    let (name, command) = match (&policy.setup, &policy.verify) {
        (Some(setup), _) => (CommandName::Setup, setup),
        (None, Some(verify)) => (CommandName::Verify, verify),
        (None, None) => return Ok(()),
    };
    let Some(program) = missing_program(command) else { return Ok(()) };
    let hint = if program == "source" {
        "the line is run by `sh`, so write `.` in its place"
    } else {
        "install it or activate the project's virtualenv, then run the command again"
    };
    Err(Error::refused(format!("`{}`, which `{name}` runs, is not on PATH", text::printable(&program))).hint(hint))
}

fn missing_program(command: &CommandLine) -> Option<String> {
    // A path starts in the worktree.
    let is_name = |word: &String| word.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    match command.argv() {
        // Any of these signs may let the line go on without its first program.
        [shell, flag, line] if shell == "sh" && flag == "-c" && !line.contains(['|', ';', '(', '\n']) => {
            let first = shlex::split(line)?.into_iter().next().filter(is_name)?;
            // Only the shell knows its own commands.
            let mut lookup = command::new(&[shell, flag, r#"command -v "$1""#, shell, &first], None);
            child::capture(&mut lookup, None, None).is_ok_and(|found| !found.succeeded()).then_some(first)
        }
        argv => Some(argv[0].clone()).filter(|program| is_name(program) && command::find(program).is_none()),
    }
}

/// The last lines of a log, without secrets, fit for a finding or a prompt.
pub fn log_tail(log: &Path) -> String {
    use std::io::{Read, Seek, SeekFrom};
    let mut bytes = Vec::new();
    let _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(1 << 16)))?;
        file.read_to_end(&mut bytes)
    });
    let output = crate::hygiene::mask_secrets(&String::from_utf8_lossy(&bytes));
    let mut lines: Vec<String> = output
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(30)
        .map(|line| text::truncate(&text::printable(line), 300).into_owned())
        .collect();
    lines.reverse();
    lines.join("\n")
}

/// Who runs the commands, for the build slot's record, and where their output goes.
pub struct Runner<'a> {
    pub repo: &'a Repo,
    pub worker: Option<&'a Worker>,
    pub task: Option<&'a str>,
    pub log_dir: PathBuf,
    /// Whether the commands go first in the build slot's line.
    pub is_landing: bool,
}

impl<'a> Runner<'a> {
    pub(super) fn for_task(store: &Store, worktree: &'a Repo, binding: &'a Binding) -> Self {
        let log_dir = logs::of_task(&store.settings.plan, &binding.id.key());
        Self {
            repo: worktree,
            worker: Some(&binding.worker),
            task: Some(binding.id.as_str()),
            log_dir,
            is_landing: false,
        }
    }

    /// Runs a command outside the build slot, so that a start does not wait for somebody's build.
    pub fn run(&self, step: &PolicyCommand<'_>, worktree: &Repo, watcher: Watcher<'_>) -> Result<Verdict> {
        self.follow(step, worktree, self.launch(step, worktree)?, watcher)
    }

    /// Runs a command through the build slot. `prepare` gives its worktree, once the turn has come.
    pub fn run_in_slot(
        &self,
        step: &PolicyCommand<'_>,
        prepare: impl FnOnce() -> Result<Repo>,
        watcher: Watcher<'_>,
    ) -> Result<Verdict> {
        let request = SlotRequest {
            worker: self.worker.map(Worker::to_string),
            task: self.task.map(str::to_owned),
            is_landing: self.is_landing,
            ..SlotRequest::default()
        };
        let turn = local::build_slots(Some(self.repo))?.wait(&request, &mut *watcher)?;
        let worktree = prepare()?;
        self.follow(step, &worktree, self.launch(step, &worktree)?.in_slot(turn), watcher)
    }

    /// Runs the policy's `teardown`, if it has one. It takes no watcher, since it must also run when a fleet is stopping.
    pub(super) fn tear_down(&self, policy: &Policy, worktree: &Repo) -> Result<Option<Failure>> {
        let Some(command) = &policy.teardown else { return Ok(None) };
        let step = PolicyCommand { name: CommandName::Teardown, command, timeout: Some(TEARDOWN_TIMEOUT) };
        self.run(&step, worktree, &mut |_| Ok(()))?.into_failure()
    }

    fn launch(&self, step: &PolicyCommand<'_>, worktree: &Repo) -> Result<Launch> {
        let workdir = worktree.require_workdir()?;
        let withheld = if step.name == CommandName::Setup { own_code::withheld_from_setup(workdir) } else { &[] };
        Ok(Launch::check(step.command.argv(), workdir, &self.log(step))
            .envs_remove(withheld)
            .envs(environment::of(worktree)?)
            .envs(self.task.map(|task| ("GIT_DELIVERY_TASK", task)))
            .envs_remove(LOCAL_ENV)
            // A server that outlived its tests would answer the next check, with this one's code.
            .ending_its_jobs(step.name == CommandName::Verify)
            .timeout(step.timeout))
    }

    fn follow(
        &self,
        step: &PolicyCommand<'_>,
        worktree: &Repo,
        launch: Launch,
        watcher: Watcher<'_>,
    ) -> Result<Verdict> {
        let log = self.log(step);
        let hooks_before = hooks_path::shared(worktree);
        let finished = launch.start()?.follow(watcher);
        hooks_path::confine(worktree, hooks_before)?;
        Ok(match finished?.ending {
            Ending::Exited(code) => step.verdict(Some(code), log),
            Ending::TimedOut | Ending::Silent => step.verdict(None, log),
            Ending::LeaseEnded | Ending::Stopped | Ending::Interrupted => Verdict::Interrupted,
        })
    }

    fn log(&self, step: &PolicyCommand<'_>) -> PathBuf {
        self.log_dir.join(format!("{}.log", step.name))
    }
}
