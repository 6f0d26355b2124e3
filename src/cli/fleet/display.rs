//! A fleet's events: live on a terminal, else as plain lines, or one JSON value a line.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use anstyle::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use crate::base::{Result, Span, Timestamp, text};
use crate::cli::Context;
use crate::cli::out::{BAD, BOLD, DIM, GOOD, NAME, Out, WARN};
use crate::fleet::{Event, FleetSummary, Left, Report};
use crate::model::plan::Id;
use crate::model::state::Stage;

pub struct Display<'a> {
    context: &'a mut Context,
    live: Option<Live>,
}

/// A bar for the run, and a line for each task in hand.
struct Live {
    all: MultiProgress,
    total: ProgressBar,
    tasks: HashMap<Id, ProgressBar>,
    /// A countdown for each agent that is paused.
    pauses: HashMap<String, ProgressBar>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are ours").progress_chars("=> ")
}

/// Written past [`Out`], which makes control characters visible.
fn ring_bell() {
    let mut terminal = std::io::stdout();
    let _ = terminal.write_all(b"\x07").and_then(|()| terminal.flush());
}

fn time_left(until: Timestamp) -> Span {
    (until - crate::exec::now()).max(Span(0))
}

impl<'a> Display<'a> {
    pub fn new(context: &'a mut Context) -> Self {
        let live = (!context.shared.json && context.out.is_terminal()).then(|| {
            let all = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
            let total = all.add(ProgressBar::new(0).with_style(style("[{bar:30}] {pos}/{len} merged  {elapsed}")));
            total.enable_steady_tick(Duration::from_millis(500));
            Live { all, total, tasks: HashMap::new(), pauses: HashMap::new() }
        });
        Self { context, live }
    }

    pub fn show(&mut self, report: &Report) {
        let out = &mut self.context.out;
        if let Some(live) = &mut self.live {
            live.update(report);
            if !matches!(report.event, Event::Stage { .. } | Event::Attempt { .. } | Event::Progress { .. })
                && describe(out, report)
            {
                live.all.suspend(|| out.flush());
            }
            if report.event.calls_for_person() {
                ring_bell();
            }
        } else if !self.context.shared.json {
            describe(out, report);
            out.flush();
        } else if !matches!(report.event, Event::Output { .. } | Event::Idle) {
            out.json(report).flush();
        }
    }

    pub fn finish(self, summary: Result<FleetSummary>) -> Result<()> {
        if let Some(live) = self.live {
            live.tasks
                .values()
                .chain(live.pauses.values())
                .chain([&live.total])
                .for_each(ProgressBar::finish_and_clear);
            ring_bell();
        }
        let summary = summary?;
        self.context.exit_code = if summary.is_complete() { 0 } else { 2 };
        self.context.report(&summary.as_event(), |out| summarize(out, &summary))
    }
}

impl Live {
    fn update(&mut self, Report { task, worker, event, .. }: &Report) {
        match (task, event) {
            (_, Event::Progress { done, total }) => self.total.update(|bar| {
                bar.set_len(*total as u64);
                bar.set_pos(*done as u64);
            }),
            (Some(task), Event::Stage { stage }) => {
                let line = self.tasks.entry(task.clone()).or_insert_with(|| {
                    let line = self.all.add(
                        ProgressBar::new_spinner().with_style(style("{spinner} {prefix} {elapsed:>4}  {wide_msg}")),
                    );
                    line.enable_steady_tick(Duration::from_millis(120));
                    line
                });
                line.set_prefix(format!(
                    "{} {task:10} {stage:9}",
                    worker.as_ref().map_or("", |worker| worker.as_str())
                ));
                line.set_message("");
                line.reset_elapsed();
            }
            (Some(task), Event::Output { line }) => {
                self.tasks.get(task).into_iter().for_each(|bar| bar.set_message(text::printable(line).into_owned()))
            }
            (Some(task), Event::Silent { seconds }) => self
                .tasks
                .get(task)
                .into_iter()
                .for_each(|bar| bar.set_message(format!("silent for {}", Span(*seconds)))),
            (_, &Event::Paused { ref agent, until, .. }) => {
                let countdown = move |_: &ProgressState, line: &mut dyn std::fmt::Write| {
                    let _ = match time_left(until) {
                        Span(0) => write!(line, "is being tried again"),
                        left => write!(line, "is paused for another {left}"),
                    };
                };
                let line = self.pauses.entry(agent.clone()).or_insert_with(|| self.all.add(ProgressBar::new_spinner()));
                line.set_style(style("{prefix} {countdown}").with_key("countdown", countdown));
                line.set_prefix(agent.clone());
                line.enable_steady_tick(Duration::from_secs(1));
            }
            (_, Event::Resumed { agent }) => self.pauses.remove(agent).into_iter().for_each(|line| {
                line.finish_and_clear();
                self.all.remove(&line);
            }),
            (Some(task), Event::Idle) => self.tasks.remove(task).into_iter().for_each(|line| {
                line.finish_and_clear();
                self.all.remove(&line);
            }),
            _ => {}
        }
    }
}

/// False for an event that has no line of its own.
fn describe(out: &mut Out, report: &Report) -> bool {
    let plain = Style::new();
    let (style, verb, detail) = match &report.event {
        Event::Opened { run, base } => (BOLD, "run", format!("{run}, on {base}")),
        Event::Picked { agent, path } => (BOLD, "agent", format!("{agent}, the first that was found on PATH ({path})")),
        Event::Paused { agent, until, reason, .. } => {
            (WARN, "paused", format!("{agent} for {}, until {until}: {reason}", time_left(*until)))
        }
        Event::Resumed { agent } => (plain, "resumed", format!("{agent} answers again")),
        Event::Silent { seconds } => (WARN, "silent", format!("for {}", Span(*seconds))),
        Event::Denied { calls, hint } => (WARN, "denied", format!("{}; {hint}", text::list(calls))),
        Event::Progress { done, total } => (DIM, "progress", format!("{done} of {total} finished")),
        Event::Attempt { role, log } => (plain, role.as_str(), format!("started; its log is {}", log.display())),
        Event::Failed { reason } => (WARN, "failed", reason.clone()),
        Event::Submitted { head } => (plain, "submitted", head.short()),
        Event::Approved { .. } => (plain, "approved", String::new()),
        Event::ChangesRequested { reason } => (WARN, "sent back", reason.clone()),
        Event::PullRequest { url } => (DIM, "opened", url.clone()),
        Event::Merged { commit } => (GOOD, "merged", commit.map(|commit| commit.short()).unwrap_or_default()),
        Event::Closed { reason } => (GOOD, "closed", format!("with no change: {reason}")),
        Event::Steered { stage } => (BOLD, "steered", format!("by a person, and is now {stage}")),
        Event::Parked { reason } => (BAD, "parked", reason.clone()),
        Event::Left { reason, .. } => (WARN, "left", format!("open: {reason}")),
        Event::Notice { message } => (DIM, "note", message.clone()),
        Event::Synced { branch, commit } => (GOOD, "synced", format!("with {branch} at {}", commit.short())),
        Event::Resolving { reason } => (WARN, "resolving", reason.clone()),
        Event::Stale { reason } => (BAD, "stale", reason.clone()),
        Event::Warning { message } => (WARN, "warning", message.clone()),
        Event::Stage { .. } | Event::Output { .. } | Event::Idle => return false,
    };
    out.styled(DIM, &report.at.to_string()[11..19]).put(" ");
    if let Some(task) = &report.task {
        out.styled(NAME, task).put(" ");
    }
    out.styled(style, verb).line(if detail.is_empty() { detail } else { format!(" {detail}") });
    true
}

fn summarize(out: &mut Out, summary: &FleetSummary) {
    const SHOWN: usize = 20;
    if let Some(why) = &summary.stopped {
        out.end().styled(BAD, "The fleet stopped: ").line(why);
    }
    out.end()
        .styled(BOLD, format_args!("{} merged into {}.", text::count(summary.merged.len(), "task"), summary.base))
        .end();
    for (title, tasks) in
        [("Parked", &summary.parked), ("Waiting", &summary.waiting)].into_iter().filter(|(_, tasks)| !tasks.is_empty())
    {
        out.heading(format_args!("{title} ({})", tasks.len()));
        for Left { task, stage, reason, command } in tasks.iter().take(SHOWN) {
            out.put("  ").styled(NAME, task).put("  ").line(text::truncate(reason, 300));
            // A person who ran the fleet's own next step by hand would take the task away from it.
            let is_fleets_step = match stage {
                Stage::Ready | Stage::ChangesRequested => true,
                Stage::InReview | Stage::Approved => summary.stopped.is_some(),
                _ => false,
            };
            if let Some(command) = command.as_ref().filter(|_| !is_fleets_step) {
                out.put("      ").styled(DIM, format_args!("waits for `{command}`")).end();
            }
        }
        if tasks.len() > SHOWN {
            out.line(format_args!("  and more; see `git delivery run status {}`", summary.run));
        }
    }
    if !summary.usage.is_empty() {
        out.heading(format_args!("Usage: {}", summary.usage));
        for (task, usage) in summary.usage_by_task.iter().take(SHOWN) {
            out.put("  ").styled(NAME, task).put("  ").line(usage);
        }
        if summary.usage_by_task.len() > SHOWN {
            out.line(format_args!("  and more; see `git delivery run status {}`", summary.run));
        }
    }
    if !summary.is_complete() {
        out.end().line("The same command goes on from here.");
    }
    if !summary.merged.is_empty() {
        out.line("That work stays there until you promote it. Look it over with `git delivery diff`, then:")
            .put("  ")
            .line(&summary.promote);
    }
}
