//! `fleet`.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context as _;
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::display::Display;
use super::private::{self, Chosen, PromptFlags};
use crate::base::{Result, Span, text};
use crate::cli::flags::RunFlag;
use crate::cli::out::NAME;
use crate::cli::task::run::ScopeFlags;
use crate::cli::{Context, Run};
use crate::exec;
use crate::fleet::{self, Budget, Options};
use crate::model::offer::Wanted;

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery fleet --do \"Add a health check\" --do \"Fix the login test\" -- claude
  git delivery fleet --jobs 4 --budget 20 -- claude
  git delivery fleet --run spring --lane normal --reviewer gemini -- codex --model MODEL
  git delivery fleet --reviewer './review.sh {prompt-file}' --no-merge -- ./build.sh
  git delivery fleet --dry-run -- ./build.sh")]
pub struct Fleet {
    #[command(flatten)]
    prompts: PromptFlags,
    /// How many agents run at once
    #[arg(short, long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    run: RunFlag,
    #[command(flatten)]
    scope: ScopeFlags,
    /// Take at most this many tasks
    #[arg(long, value_name = "N")]
    max_tasks: Option<usize>,
    /// The reviewer's command, split into words with no shell [default: the agent's]
    #[arg(long, value_name = "COMMAND", conflicts_with = "no_review")]
    reviewer: Option<String>,
    /// Rely on the policy's `verify` alone, and record that
    #[arg(long)]
    no_review: bool,
    /// Stop after the review, for people to merge
    #[arg(long)]
    no_merge: bool,
    /// Take each task through a pull request, with the review bots first
    #[arg(long)]
    pr: bool,
    /// End an attempt after this long, such as 45m [default: never]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// End an attempt that prints nothing for this long [default: 30m for a built-in agent, else 2h]
    #[arg(long, value_name = "DURATION")]
    max_silence: Option<Span>,
    /// Start no new attempt once this many dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<f64>,
    /// Start no new attempt once this many tokens are spent, input and output together
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// Let built-in agents also run commands that start like this, as `delivery.allow` does
    #[arg(long, value_name = "COMMAND")]
    allow: Vec<String>,
    /// With nothing to do, wait this long for others to unblock something
    #[arg(long, value_name = "DURATION")]
    wait: Option<Span>,
    /// Push at most this often a minute, putting changes together [default: 6 on GitHub, else no limit]
    #[arg(long, value_name = "N")]
    push_rate: Option<NonZeroU32>,
    /// Take tasks that are still in the backlog too
    #[arg(long)]
    include_backlog: bool,
    /// Take dependency bots' tasks too
    #[arg(long)]
    include_bots: bool,
    /// Make every check and show what would start
    #[arg(long)]
    dry_run: bool,
    /// claude, codex, gemini or opencode, or any command that takes a prompt on standard input or as {prompt} or {prompt-file} [default: delivery.agent, else the first of the four on PATH]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Run for Fleet {
    fn run(self, context: &mut Context) -> Result<()> {
        let reviewer = self
            .reviewer
            .as_deref()
            .map(crate::exec::command::split)
            .transpose()
            .map_err(|reason| crate::base::Error::usage(reason).hint("correct --reviewer"))?;
        let chosen = self.prompts.choose_store(context, self.dry_run)?;
        if let Chosen::HandedOver(added) = &chosen {
            return private::report_handed_over(context, added);
        }
        if self.pr {
            private::refuse_pull_request(&*context.store()?)?;
        }
        let caller = context.caller(None)?;
        let options = Options {
            overrides: context.overrides(),
            command: self.command,
            reviewer,
            jobs: self.jobs,
            run: caller.run(self.run.run),
            scope: self.scope.scope(),
            wanted: Wanted {
                include_backlog: self.include_backlog,
                include_bots: self.include_bots,
                host: exec::hostname(),
                ..Wanted::default()
            },
            max_tasks: self.max_tasks,
            timeout: self.timeout,
            max_silence: self.max_silence,
            allow: self.allow,
            budget: Budget { dollars: self.budget, tokens: self.max_tokens.map(NonZeroU64::get) },
            wait: self.wait,
            review: !self.no_review,
            merge: !self.no_merge,
            pr: self.pr,
            push_rate: self.push_rate,
        };
        if self.dry_run {
            return dry_run(context, &options);
        }
        let stop = stop_on_signals().context("could not listen for signals")?;
        let mut display = Display::new(context);
        let summary = fleet::run(&caller, options, stop, &mut |report| display.show(report));
        display.finish(summary).inspect_err(|_| chosen.after_failure(context))
    }
}

fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok().filter(|amount| amount.is_finite() && *amount > 0.0);
    amount.ok_or_else(|| "give an amount above 0, like 20 or 2.50".to_owned())
}

/// A second signal ends the fleet at once. Its agents go on, and the same command picks them up.
fn stop_on_signals() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let is_stopping = stop.clone();
    std::thread::spawn(move || {
        while !is_stopping.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(200));
        }
        // One Ctrl-C arrives twice: from the terminal, and passed on by the `git` that started us.
        std::thread::sleep(Duration::from_secs(1));
        [SIGINT, SIGTERM].map(|signal| signal_hook::flag::register_conditional_shutdown(signal, 2, is_stopping.clone()))
    });
    Ok(stop)
}

fn dry_run(context: &mut Context, options: &Options) -> Result<()> {
    let plan = fleet::dry_run(options)?;
    plan.warnings.iter().for_each(|warning| context.warn(warning));
    context.report(&plan, |out| {
        match &plan.run {
            Some(run) => out.line(format_args!("Would resume the run {run} in {}.", plan.repository)),
            None => out.line(format_args!("Would open a run in {}.", plan.repository)),
        };
        for next in &plan.would_start {
            let command: Vec<_> = next.command.iter().map(|word| text::shell_quote(word)).collect();
            out.put("  ").styled(NAME, &next.task).line(format_args!("  {}  ({})", next.title, command.join(" ")));
        }
        out.line(format_args!(
            "Would start {} now; {} more are in scope.",
            text::count(plan.would_start.len(), "task"),
            plan.later
        ));
    })
}
