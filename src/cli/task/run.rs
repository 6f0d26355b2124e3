//! `run`, `preflight` and `log`.

use clap::{Args, Subcommand, ValueEnum};

use crate::base::{Error, Result, text};
use crate::cli::context::watcher;
use crate::cli::flags::commit_id;
use crate::cli::flags::{RunFlag, WorkerFlag, not_blank};
use crate::cli::fleet::private;
use crate::cli::out::{BAD, BOLD, DIM, NAME, Out, WARN};
use crate::cli::{Context, Run};
use crate::land;
use crate::land::promote::PromoteRequest;
use crate::model::journal::run::RunState;
use crate::model::plan::Id;
use crate::model::run::Scope;
use crate::ops;
use crate::ops::run::abort::AbortRequest;
use crate::ops::run::start::NewRun;
use crate::ops::run::status::RunStatus;
use crate::store::View;

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery run start spring --lane normal
  git delivery start --run spring
  git delivery run promote spring")]
pub struct RunCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make an integration base from the default branch
    #[command(
        after_long_help = "Examples:\n  git delivery run start spring\n  git delivery run start api --base integration/api --task API.01 API.02"
    )]
    Start {
        /// The run's name
        name: Id,
        /// The base's name [default: integration/NAME]
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        #[command(flatten)]
        worker: WorkerFlag,
    },
    /// Show each task's stage, checked against git
    #[command(after_long_help = "Examples:\n  git delivery run status spring")]
    Status(Which),
    /// Merge the default branch into the base, verified; a conflict is left in a worktree
    #[command(after_long_help = "Examples:\n  git delivery run sync spring")]
    Sync(Which),
    /// Verify the base and merge it into the default branch (for people)
    #[command(
        after_long_help = "Examples:\n  git delivery run promote spring --dry-run\n  git delivery run promote spring\n  git delivery run promote spring --pr\n  git delivery run promote spring --accept 4f2a9c1"
    )]
    Promote {
        #[command(flatten)]
        which: Which,
        /// Open a pull request instead; the run ends once that is merged
        #[arg(long)]
        pr: bool,
        /// Let these commits through, which are on the base and which no task's merge brought
        #[arg(long, value_name = "COMMIT", num_args = 1.., value_delimiter = ',')]
        accept: Vec<String>,
        /// Promote only if the base is still at this commit
        #[arg(long, value_name = "COMMIT")]
        at: Option<String>,
        /// Show what would land, and the command that lands exactly that
        #[arg(long, conflicts_with_all = ["accept", "at"])]
        dry_run: bool,
    },
    /// End the run without its work: its tasks reopen, and its base stays
    #[command(after_long_help = "Examples:\n  git delivery run abort spring --reason \"wrong design\"")]
    Abort {
        #[command(flatten)]
        which: Which,
        /// Why, for the journal
        #[arg(long, value_name = "TEXT", value_parser = not_blank)]
        reason: Option<String>,
    },
}

#[derive(Args)]
pub struct ScopeFlags {
    /// Cover these lanes [default: every task of the repository]
    #[arg(long, num_args = 1.., value_delimiter = ',')]
    lane: Vec<String>,
    /// Cover these tasks
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    task: Vec<String>,
    /// The work repository, where the scope leaves a choice
    #[arg(long)]
    repo: Option<String>,
}

impl ScopeFlags {
    pub fn scope(self) -> Scope {
        Scope { repo: self.repo, lanes: self.lane, tasks: self.task }
    }
}

#[derive(Args)]
struct Which {
    /// The run [default: --run, else the only open one]
    #[arg(conflicts_with = "run")]
    name: Option<Id>,
    #[command(flatten)]
    run: RunFlag,
    #[command(flatten)]
    worker: WorkerFlag,
}

impl Which {
    fn name(&self, context: &mut Context) -> Result<Id> {
        let caller = context.caller(self.worker.get())?;
        ops::run::resolve(&*context.store()?, &caller, self.name.clone().or(self.run.run.clone()))
    }
}

impl Run for RunCommand {
    fn run(self, context: &mut Context) -> Result<()> {
        let store = context.store()?;
        match self.action {
            Action::Start { name, base, scope, worker } => {
                let request = NewRun { name, base, scope: scope.scope() };
                let run = ops::run::start::run(&store, &context.caller(worker.get())?, &request)?;
                context.report(&run, |out| {
                    out.put("The run ").styled(BOLD, &run.name).line(format_args!(
                        " is open on {}, forked at {}.",
                        run.base,
                        run.fork_point.short()
                    ));
                    out.line(format_args!("  git delivery start --run {}", run.name));
                })
            }
            Action::Status(which) => {
                let status = ops::run::status::run(&store, &which.name(context)?)?;
                context.report(&status, |out| render_status(out, &status))
            }
            Action::Sync(which) => {
                let (name, caller) = (which.name(context)?, context.caller(which.worker.get())?);
                let run = ops::run::sync::run(&store, &caller, &name, &mut watcher(context))?;
                context.report(&run, |out| {
                    out.line(format_args!("{} has the default branch up to {}.", run.base, run.fork_point.short()));
                })
            }
            Action::Promote { which, pr, dry_run: true, .. } => {
                let route = if pr { land::Route::PullRequest } else { land::Route::Push };
                let mut report = land::report::of(&store, &store.read(&View::Run(which.name(context)?))?, route)?;
                if pr {
                    report.command += " --pr";
                }
                context.report(&report, |out| {
                    out.lines("", &report.text(50)).end();
                    out.line("Read the changes with `git delivery diff`. To land exactly this:");
                    out.put("  ").styled(BOLD, &report.command).end();
                })
            }
            Action::Promote { .. } if private::is_left_over(&store)? => private::clear_left_over(context, &store),
            Action::Promote { which, pr, accept, at, .. } => {
                let caller = context.caller(which.worker.get())?;
                let request = PromoteRequest { run: which.name(context)?, accepted: accept, at };
                if pr {
                    private::refuse_pull_request(&store)?;
                    let proposed = ops::forge::promote::run(&store, &caller, &request, &mut watcher(context))?;
                    return context.report(&proposed, |out| crate::cli::forge::describe_promotion(out, &proposed));
                }
                let (promoted, follow_ups) = ops::run::promote::run(&store, &caller, &request, &mut watcher(context))?;
                private::clear_promoted(context, &store);
                if !follow_ups.is_empty() {
                    context.progress(format_args!(
                        "A commit after the promotion puts the agents' follow-ups in the backlog: {}.",
                        text::list(&follow_ups)
                    ));
                }
                context.report(&promoted, |out| {
                    out.put("The run ").styled(BOLD, &promoted.run).line(format_args!(
                        " is promoted{}: {} is at {}.",
                        if promoted.unverified { ", unverified" } else { "" },
                        store.origin.describe(&promoted.target),
                        promoted.commit.short()
                    ));
                    if !promoted.unfinished.is_empty() {
                        out.line(format_args!("Still to do: {}.", text::list(&promoted.unfinished)));
                    }
                    let repo = &store.origin.repo;
                    let local = repo.ref_target(&format!("refs/heads/{}", promoted.target));
                    if store.origin.remote.is_some() && !local.is_some_and(|tip| repo.contains(tip, promoted.commit)) {
                        out.line(format_args!("Bring it into your checkout with `git pull`, on {}.", promoted.target));
                    } else if store.settings.private.is_some() {
                        out.line("Nothing was pushed.");
                    }
                })
            }
            Action::Abort { which, reason } if store.settings.private.is_some() => {
                let caller = context.caller(which.worker.get())?;
                private::abort(context, &store, &caller, caller.run(which.name.or(which.run.run)), reason.as_deref())
            }
            Action::Abort { which, reason } => {
                let request = AbortRequest { name: which.name(context)?, reason };
                let run = ops::run::abort::run(&store, &context.caller(which.worker.get())?, &request)?;
                context.report(&run, |out| {
                    out.put("The run ").styled(BOLD, &run.name).line(format_args!(
                        " is aborted. Its tasks are open again, and its work stays on {}.",
                        run.base
                    ));
                })
            }
        }
    }
}

fn render_status(out: &mut Out, RunStatus { run, behind, problem, usage, strays, tasks }: &RunStatus) {
    out.put("The run ").styled(BOLD, &run.name).line(format_args!(
        " is {}, on {} in {}; started by {}.",
        run.state, run.base, run.repository, run.coordinator
    ));
    if run.state == RunState::Promoting {
        out.line("Once its pull request is merged, `git delivery pr sync` ends it. With none, repeat `git delivery run promote`.");
    } else if *behind > 0 {
        out.line(format_args!(
            "The default branch has moved on by {}; `git delivery run sync {}` takes that in.",
            text::count(*behind, "commit"),
            run.name
        ));
    }
    if let Some(problem) = problem {
        out.styled(BAD, problem).end();
    }
    if !usage.is_empty() {
        out.line(format_args!("Its agents have used {usage}."));
    }
    for stray in strays {
        out.styled(WARN, "No task's merge brought ").line(stray);
    }
    let width = tasks.iter().map(|task| task.task.as_str().len()).max().unwrap_or(0);
    for task in tasks {
        out.put("  ")
            .styled(NAME, format_args!("{:width$}", task.task))
            .put(format_args!("  {:17}  {}", task.stage, task.title));
        out.styled(DIM, task.worker.as_ref().map(|worker| format!("  {worker}")).unwrap_or_default()).end();
        let usage = task.usage.map(|usage| usage.to_string());
        for (style, label, text) in [
            (DIM, "usage: ", &usage),
            (WARN, "blocker: ", &task.blocker),
            (BAD, "git contradicts this: ", &task.contradiction),
        ] {
            if let Some(text) = text {
                out.put("      ").styled(style, label).line(text);
            }
        }
    }
}

#[derive(Args)]
#[command(after_long_help = include_str!("../help/preflight.txt"))]
pub struct Preflight {
    /// The branch that work would merge into
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Where it must fork from the default branch [default: what its run recorded]
    #[arg(long, value_name = "COMMIT")]
    fork_point: Option<String>,
    /// readonly checks only that the repository can be read
    #[arg(long, default_value = "write", ignore_case = true)]
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Write,
    Readonly,
}

impl Run for Preflight {
    fn run(self, context: &mut Context) -> Result<()> {
        if self.mode == Mode::Write && self.base.is_none() {
            return Err(Error::usage("no base is named").hint("pass --base BRANCH, or --mode readonly"));
        }
        let store = context.store()?;
        let fork_point = self.fork_point.map(|commit| commit_id(&store, &commit)).transpose()?;
        let passed =
            land::preflight::preflight(&store, self.base.as_deref().filter(|_| self.mode == Mode::Write), fork_point)?;
        context.report(&passed, |out| {
            match passed.base.as_ref().zip(passed.fork_point) {
                Some((base, fork)) => out.line(format_args!(
                    "{base} is fit to be a base: it forks from {} at {}.",
                    passed.default,
                    fork.short()
                )),
                None => out.line("The repository can be read."),
            };
        })
    }
}

#[derive(Args)]
#[command(after_long_help = "Examples:\n  git delivery log API.02\n  git delivery log --limit 20")]
pub struct Log {
    /// One task, resource or role [default: all]
    id: Option<String>,
    /// How many of the newest events to show
    #[arg(long, value_name = "N", default_value_t = 200)]
    limit: usize,
}

impl Run for Log {
    fn run(self, context: &mut Context) -> Result<()> {
        let events = ops::log::run(&*context.store()?, self.id.as_deref(), self.limit)?;
        context.report(&serde_json::json!({ "events": events }), |out| {
            for event in &events {
                out.styled(DIM, format_args!("{} {} ", event.at, event.commit.short())).line(&event.subject);
            }
            if events.is_empty() {
                out.line("Nothing has happened yet.");
            }
        })
    }
}
