//! Asking the agent. It works in a scratch worktree, so that even one that writes changes nothing of the user's.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use crate::agent::{Access, Account, Agent, Assignment, Output};
use crate::base::{Error, Result, Span, text};
use crate::exec::{self, AgentFiles, Ending, Launch, Progress, Watcher, files};
use crate::git::{LOCAL_ENV, Repo};
use crate::hygiene;
use crate::model::answer::PLAN_SCHEMA;
use crate::model::usage::Usage;
use crate::store::Store;
use crate::workspace::logs;
use crate::workspace::scratch;

/// The agent is ended this long after this process, which keeps renewing its lease.
const LEASE: Span = Span(20);

pub(super) struct Planner<'a> {
    store: &'a Store,
    agent: &'a Agent,
    timeout: Span,
    /// Holds each attempt's prompt and output.
    logs: PathBuf,
    pub attempts: usize,
    pub usage: Usage,
}

impl<'a> Planner<'a> {
    pub fn new(store: &'a Store, agent: &'a Agent, timeout: Span) -> Self {
        let logs = logs::root(&store.settings.plan).join(format!("_plan-{}", exec::nonce()));
        Self { store, agent, timeout, logs, attempts: 0, usage: Usage::default() }
    }

    /// The agent's answer. If the agent itself fails, asking again would not help.
    pub fn ask(&mut self, prompt: &str, watcher: Watcher<'_>) -> Result<String> {
        self.attempts += 1;
        let log = self.logs.join(format!("{:02}-planner.log", self.attempts));
        let (ending, account) =
            scratch::with_copy(&self.store.settings.here, |dir| self.run(dir, prompt, &log, watcher))?;
        self.usage += account.usage;
        let name = self.agent.name();
        let failure = match (account.fault, account.error.or(account.cap), ending) {
            (Some(fault), ..) => format!("{name} could not use its model: {}", fault.message),
            (_, Some(error), _) => format!("{name} gave up: {error}"),
            (.., Ending::Exited(0)) => {
                files::write(&self.answer_file(), &account.answer)?;
                return Ok(account.answer);
            }
            (.., Ending::Exited(code)) => format!("{name} exited with code {code}"),
            (.., Ending::TimedOut) => format!("{name} had not answered after {}", self.timeout),
            _ => format!("{name} was stopped"),
        };
        Err(Error::io(format!("nothing was changed: {failure}")).hint(format!("its output is in {}", log.display())))
    }

    /// Adds to `error` how the answer, which was paid for, can be used again.
    pub fn keep_answer(&self, error: Error) -> Error {
        let file = self.answer_file();
        let reuse =
            format!("to use its last answer, give `cat {}` as the agent", text::shell_quote(&file.to_string_lossy()));
        let hint = error.hint.as_ref().map_or_else(|| reuse.clone(), |hint| format!("{hint}; {reuse}"));
        error.hint(hint)
    }

    fn answer_file(&self) -> PathBuf {
        self.logs.join("answer.txt")
    }

    fn run(&self, dir: &Path, prompt: &str, log: &Path, watcher: Watcher<'_>) -> Result<(Ending, Account)> {
        let prompt_file = log.with_extension("prompt.md");
        let schema_file = log.with_file_name("plan.schema.json");
        files::write(&prompt_file, prompt)?;
        files::write(&schema_file, PLAN_SCHEMA)?;
        let invocation = self.agent.invocation(&Assignment {
            prompt,
            prompt_file: &prompt_file,
            access: &Access::read_only(),
            schema: Some((PLAN_SCHEMA, &schema_file)),
            resume: None,
            max_cost: None,
        });
        let agent_files = AgentFiles {
            home: log.with_extension("agent"),
            lock: log.with_extension("lock"),
            stdout: log.with_extension("out"),
            stderr: log.with_extension("err"),
        };
        let mut lease = exec::now() + LEASE;
        let mut launch = Launch::agent(&invocation.argv, dir, agent_files)
            .envs_remove(LOCAL_ENV)
            .envs(Repo::open(dir).ok().map(|worktree| worktree.ban_pushes()).transpose()?)
            .env("GIT_DELIVERY_ROLE", "planner")
            .envs(invocation.environment)
            .timeout(Some(self.timeout.duration()))
            .lease(lease);
        if invocation.reads_prompt {
            launch = launch
                .stdin(File::open(&prompt_file).with_context(|| format!("could not read {}", prompt_file.display()))?);
        }
        let mut running = launch.start()?;
        let mut output = Output::open(self.agent.program(), log)?;
        let ended = loop {
            // Only its tool calls are shown, since the rest is the plan as JSON.
            for call in output.read()?.transcript.iter().filter(|line| line.starts_with("> ")) {
                watcher(Progress::Output(hygiene::mask_secrets(call)))?;
            }
            if output.reader.is_hopeless() {
                break running.stop()?;
            }
            if lease != exec::now() + LEASE {
                lease = exec::now() + LEASE;
                running.renew(Some(lease))?;
            }
            if let Some(ended) = running.wait_at_most(Duration::from_millis(100))? {
                break ended;
            }
        };
        Ok((ended.ending, output.finish(ended.ending == Ending::Exited(0), None)?))
    }
}
