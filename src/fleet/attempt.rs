//! One agent's attempt: starting it under a supervisor, following its output, and finding it again after a restart.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::Role;
use crate::agent::{Access, Account, Agent, Assignment, Output, Program, Session};
use crate::base::{Result, Span, Timestamp};
use crate::exec::{self, AgentFiles, Ending, Launch, Lock, Running, files};
use crate::git::{LOCAL_ENV, Repo};
use crate::local::Binding;
use crate::model::answer::VERDICT_SCHEMA;
use crate::workspace::environment;
use crate::workspace::registry::{use_lock, use_lock_path};

pub(super) struct Attempt<'a> {
    pub role: Role,
    pub agent: &'a Agent,
    pub prompt: &'a str,
    pub access: Access,
    pub resume: Option<Session>,
    pub max_cost: Option<f64>,
    pub log: &'a Path,
    pub timeout: Option<Span>,
    /// How long it may go without a line on standard output.
    pub max_silence: Span,
    pub environment: Vec<(&'static str, String)>,
}

/// An attempt that has ended, in whatever way.
#[derive(Debug)]
pub(super) struct Finished {
    pub role: Role,
    pub program: Option<Program>,
    pub ending: Ending,
    pub account: Account,
    /// The session that it went on with.
    pub resumed: Option<Session>,
    pub log: PathBuf,
    pub began: Timestamp,
    pub took: Duration,
    /// When this process saw it end.
    pub seen: Instant,
}

impl Finished {
    /// Whether the agent reached a limit that the user gave it. Another attempt would only spend that again.
    pub fn is_capped(&self) -> bool {
        self.account.cap.is_some()
    }
}

/// What a fleet that is started again must know to follow the attempt.
#[derive(Serialize, Deserialize)]
struct AttemptNote {
    role: Role,
    program: Option<Program>,
    resumed: Option<Session>,
    began: Timestamp,
    log: PathBuf,
}

impl AttemptNote {
    fn path(worktree: &Repo) -> PathBuf {
        home(worktree).join("attempt.json")
    }

    /// The agent's standard output, byte for byte.
    fn stdout(&self) -> PathBuf {
        self.log.with_extension("out")
    }

    fn stderr(&self) -> PathBuf {
        self.log.with_extension("err")
    }
}

/// How a running agent is doing.
pub(super) struct Activity {
    /// The newest line of its transcript, if there is a new one.
    pub line: Option<String>,
    /// How long it has printed nothing.
    pub silence: Span,
    /// Whether the model has said or done anything.
    pub has_worked: bool,
}

/// Is told the agent's activity many times a second, and answers with the time until which the agent may run.
pub(super) type Monitor<'a> = &'a mut dyn FnMut(Activity) -> Timestamp;

/// A worktree in which no agent runs, for as long as this is held.
pub(super) struct Quiet(#[expect(dead_code, reason = "it is held, never read")] Lock);

/// The log of a task's next attempt, numbered after those that this clone already has.
pub(super) fn next_log(dir: &Path, role: Role) -> Result<PathBuf> {
    let number = |path: &PathBuf| path.file_name()?.to_str()?.split_once('-')?.0.parse::<u32>().ok();
    Ok(dir.join(format!("{:02}-{role}.log", files::list(dir)?.iter().filter_map(number).max().unwrap_or(0) + 1)))
}

/// Waits until no agent runs in the worktree, and takes the result of one that an earlier fleet started.
pub(super) fn wait_until_quiet(worktree: &Repo, monitor: Monitor<'_>) -> Result<(Quiet, Option<Finished>)> {
    let mut finished = None;
    if let Some(running) = Running::adopt(&home(worktree))?
        && let Some(note) = files::read_json(&AttemptNote::path(worktree))?
    {
        finished = Some(follow(running, note, monitor)?);
    }
    loop {
        if let Some(lock) = use_lock(worktree)? {
            return Ok((Quiet(lock), finished));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Ends the agent that an earlier fleet left running in the worktree, if there is one.
pub(super) fn stop(worktree: &Repo) -> Result<()> {
    if let Some(mut running) = Running::adopt(&home(worktree))? {
        running.stop()?;
    }
    Ok(())
}

/// Does that in each task's worktree of `clone` that `is_chosen`.
pub(super) fn stop_all(clone: &Repo, is_chosen: impl Fn(&Binding) -> bool) -> Result<()> {
    let bound = Binding::all(clone)?;
    bound.iter().filter(|(_, binding)| is_chosen(binding)).try_for_each(|(path, _)| stop(&Repo::open(path)?))
}

/// Runs `attempt` until it has ended with all that it started.
pub(super) fn run(
    worktree: &Repo,
    quiet: Quiet,
    attempt: Attempt<'_>,
    monitor: Monitor<'_>,
) -> Result<(Quiet, Finished)> {
    let prompt_file = attempt.log.with_extension("prompt.md");
    files::write(&prompt_file, attempt.prompt)?;
    let schema_file = attempt.log.with_file_name("verdict.schema.json");
    let wants_verdict = attempt.role == Role::Reviewer && attempt.agent.is_built_in();
    if wants_verdict {
        files::write(&schema_file, VERDICT_SCHEMA)?;
    }
    let invocation = attempt.agent.invocation(&Assignment {
        prompt: attempt.prompt,
        prompt_file: &prompt_file,
        access: &attempt.access,
        schema: wants_verdict.then_some((VERDICT_SCHEMA, &schema_file)),
        resume: attempt.resume.as_ref(),
        max_cost: attempt.max_cost,
    });
    let note = AttemptNote {
        role: attempt.role,
        program: attempt.agent.program(),
        resumed: attempt.resume,
        began: exec::now(),
        log: attempt.log.to_owned(),
    };
    files::write_json(&AttemptNote::path(worktree), &note)?;

    let files = AgentFiles {
        home: home(worktree),
        lock: use_lock_path(worktree),
        stdout: note.stdout(),
        stderr: note.stderr(),
    };
    let mut launch = Launch::agent(&invocation.argv, worktree.require_workdir()?, files)
        .envs_remove(LOCAL_ENV)
        // The binding names the plan; a relative path in the environment would start from the wrong folder.
        .env_remove("GIT_DELIVERY_PLAN")
        .envs(environment::of(worktree)?)
        .envs([worktree.ban_pushes()?])
        .envs(attempt.environment)
        .envs(invocation.environment)
        .timeout(attempt.timeout.map(Span::duration))
        .silence(Some(attempt.max_silence.duration()))
        .lease(monitor(Activity { line: None, silence: Span(0), has_worked: false }));
    if invocation.reads_prompt {
        let prompt = File::open(&prompt_file).with_context(|| format!("could not read {}", prompt_file.display()))?;
        launch = launch.stdin(prompt);
    }
    drop(quiet);
    let finished = follow(launch.start()?, note, monitor)?;
    let (quiet, _) = wait_until_quiet(worktree, monitor)?;
    Ok((quiet, finished))
}

fn home(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("delivery-agent")
}

/// Writes the transcript from the agent's output, from its first line, and passes the monitor's lease on to the supervisor.
fn follow(mut running: Running, note: AttemptNote, monitor: Monitor<'_>) -> Result<Finished> {
    let mut output = Output::open(note.program, &note.log)?;
    let mut lease = None;
    let mut heard_at = exec::now();
    let ended = loop {
        let now = exec::now();
        let news = output.read()?;
        if news.was_heard {
            heard_at = now;
        }
        if output.reader.is_hopeless() {
            break running.stop()?;
        }
        let newest = news.transcript.iter().rfind(|line| !line.trim().is_empty());
        let line = newest.map(|line| crate::hygiene::mask_secrets(line.trim()));
        let until = Some(monitor(Activity { line, silence: now - heard_at, has_worked: output.reader.has_worked() }));
        if until != lease {
            running.renew(until)?;
            lease = until;
        }
        if let Some(ended) = running.wait_at_most(Duration::from_millis(100))? {
            break ended;
        }
    };
    let account = output.finish(ended.ending == Ending::Exited(0), note.resumed.as_ref())?;
    let AttemptNote { role, program, resumed, began, log } = note;
    Ok(Finished {
        role,
        program,
        ending: ended.ending,
        account,
        resumed,
        log,
        began,
        took: ended.took,
        seen: Instant::now(),
    })
}
