//! `plan`.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use clap::Args;
use serde_json::json;

use super::describe_edit;
use crate::agent::Agent;
use crate::base::{Result, Span, text};
use crate::cli::context::watcher;
use crate::cli::flags::not_blank;
use crate::cli::forge::EditFlags;
use crate::cli::views::draw_tree_line;
use crate::cli::{Context, Run};
use crate::model::plan::TaskIx;
use crate::ops::edit::Destination;
use crate::ops::plan::{self, Goal, PlanRequest};
use crate::views::analysis;
use crate::views::diagram::Diagram;

/// The most jobs that are simulated.
const MAX_JOBS: usize = 32;

#[derive(Args)]
#[command(
    after_long_help = include_str!("../help/plan.txt")
)]
pub struct Plan {
    /// What is to be done, or a file that says it
    #[arg(value_name = "GOAL|FILE", required_unless_present = "split", value_parser = not_blank)]
    goal: Option<String>,
    /// Cut this task into smaller ones, and make it their group
    #[arg(long, value_name = "ID", conflicts_with = "goal")]
    split: Option<String>,
    /// Show the agent's plan, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// How long the agent may take for one answer
    #[arg(long, value_name = "DURATION", default_value = "30m")]
    timeout: Span,
    #[command(flatten)]
    target: EditFlags,
    /// The agent's command [default: delivery.agent, else the first built-in agent on PATH]
    #[arg(last = true, value_name = "AGENT")]
    command: Vec<String>,
}

impl Run for Plan {
    fn run(self, context: &mut Context) -> Result<()> {
        let store = context.project_store()?;
        let caller = context.caller(None)?;
        let repo = &store.settings.here;
        let command = if self.command.is_empty() {
            Agent::configured_command(repo, "delivery.agent")?
        } else {
            Some(self.command)
        };
        let request = PlanRequest {
            goal: match self.split {
                Some(name) => Goal::Split(name),
                None => Goal::of(&self.goal.unwrap_or_default())?,
            },
            agent: match command {
                Some(command) => Agent::new(command, &Agent::usual_folders(repo))?,
                None => Agent::first_installed("plan GOAL")?,
            },
            destination: match self.target.destination() {
                destination if self.dry_run => Destination::DryRun { push: destination != Destination::Worktree },
                destination => destination,
            },
            timeout: self.timeout,
        };
        let planned = plan::run(&store, &caller, &request, &mut watcher(context))?;

        let plan = planned.snapshot.plan()?;
        let graph = &plan.graph;
        let added: HashSet<TaskIx> = planned.edited.value.iter().map(|id| graph.resolve(id)).collect::<Result<_>>()?;
        let diagram = Diagram::of_tasks(&planned.snapshot, &added)?;
        let jobs: Vec<NonZeroUsize> = (1..=MAX_JOBS).filter_map(NonZeroUsize::new).collect();
        let analysis = analysis::analyze(plan, "", &jobs);
        let useful_jobs = analysis.enough_workers.map_or(MAX_JOBS, NonZeroUsize::get);
        let report = json!({
            "added": planned.edited.value,
            "criticalPath": analysis.critical_path,
            "usefulJobs": useful_jobs,
            "attempts": planned.attempts,
            "usage": planned.usage,
            "dryRun": self.dry_run,
            "files": planned.edited.files,
            "commit": planned.edited.commit,
            "pullRequest": planned.edited.pull_request,
        });
        context.report(&report, |out| {
            diagram.tree(|line| draw_tree_line(out, line));
            let path: Vec<&str> = analysis.critical_path.iter().map(|id| id.as_str()).collect();
            out.end().line(format_args!("{} planned.", text::count(added.len(), "task")));
            out.line(format_args!("Critical path of the open work: {}.", path.join(" → ")));
            out.line(format_args!(
                "It can use {}: `git delivery fleet --jobs {useful_jobs}`.",
                text::count(useful_jobs, "job")
            ));
            if !planned.usage.is_empty() {
                out.line(format_args!("Planning took {}.", planned.usage));
            }
            if self.dry_run {
                out.line("This was a dry run: nothing was written.");
            } else {
                describe_edit(out, &planned.edited);
            }
        })
    }
}
