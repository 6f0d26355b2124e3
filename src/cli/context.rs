//! What every command gets: the shared flags, the output, and the exit code.

use std::path::PathBuf;
use std::rc::Rc;
use std::str::FromStr;

use clap::{Args, ColorChoice};
use serde::Serialize;
use serde_json::json;

use super::out::{BAD, NAME, Out, Stream, WARN};
use crate::base::{Error, Kind, Result, text};
use crate::exec;
use crate::exec::Progress;
use crate::git::Repo;
use crate::local::{Binding, Overrides, Private};
use crate::model::Caller;
use crate::model::hold::Holder;
use crate::model::plan::Key;
use crate::model::record::Worker;
use crate::store::Store;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// Print one JSON value instead of text
    #[arg(long, global = true)]
    pub json: bool,
    /// When to use colour [default: git's color.ui, unless NO_COLOR is set]
    #[arg(long, global = true, value_name = "WHEN")]
    pub color: Option<ColorChoice>,
    /// The repository with the ledger, policy and records [default: this one]
    #[arg(long, global = true, value_name = "PATH")]
    pub plan: Option<PathBuf>,
    /// The repository with the graph [default: the plan repository]
    #[arg(long, global = true, value_name = "PATH")]
    pub design: Option<PathBuf>,
    /// The graph's path in its repository [default: .delivery/graph.json]
    #[arg(long, global = true, value_name = "PATH")]
    pub graph: Option<String>,
}

pub struct Context {
    pub shared: Shared,
    pub out: Out,
    pub err: Out,
    /// For a command whose answer is its exit code. A failure picks its own.
    pub exit_code: u8,
    store: Option<Rc<Store>>,
    ignores_private_run: bool,
}

impl Context {
    pub fn new(shared: Shared) -> Self {
        let mut context = Self {
            shared,
            out: Out::new(Stream::Stdout),
            err: Out::new(Stream::Stderr),
            exit_code: 0,
            store: None,
            ignores_private_run: false,
        };
        context.choose_color(None);
        context
    }

    fn choose_color(&mut self, color_ui: Option<&str>) {
        let configured = match color_ui.map(str::to_ascii_lowercase).as_deref() {
            _ if exec::env("NO_COLOR").is_some() => ColorChoice::Never,
            Some("always") => ColorChoice::Always,
            Some("never" | "false" | "no" | "off" | "0") => ColorChoice::Never,
            _ => ColorChoice::Auto,
        };
        let choice = self.shared.color.unwrap_or(configured);
        for out in [&mut self.out, &mut self.err] {
            let capable = || out.is_terminal() && exec::env("TERM").as_deref() != Some("dumb");
            out.color = choice == ColorChoice::Always || (choice == ColorChoice::Auto && capable());
        }
    }

    /// The repository we stand in.
    pub fn repo(&mut self) -> Result<Repo> {
        Repo::here().inspect(|repo| self.choose_color(repo.config("color.ui").as_deref()))
    }

    /// Opens the store. Its warnings are printed when the command ends.
    pub fn store(&mut self) -> Result<Rc<Store>> {
        self.store.clone().map_or_else(|| self.reopen_store(), Ok)
    }

    /// The store for a command about the project's own files and hooks, which a private run has nothing to do with.
    pub fn project_store(&mut self) -> Result<Rc<Store>> {
        self.ignores_private_run = true;
        self.store.take_if(|store| store.settings.private.is_some());
        self.store()
    }

    /// For a command that has changed the clone's settings.
    pub fn reopen_store(&mut self) -> Result<Rc<Store>> {
        let store = Rc::new(crate::ops::open_store(self.repo(), &self.overrides())?);
        let settings = &store.settings;
        let is_unasked = settings.private.is_some() && settings.binding.is_none() && self.shared.plan.is_none();
        if is_unasked && Private::is_beside_a_plan(&settings.here) {
            let own = settings.here.config_path("delivery.plan")?.unwrap_or_else(|| settings.here.primary().to_owned());
            store.warn(format!(
                "this is about the private run of `fleet --do`; for the project's own plan, add `--plan {}`",
                text::shell_quote(&own.to_string_lossy())
            ));
        }
        Ok(self.store.insert(store).clone())
    }

    pub fn overrides(&self) -> Overrides {
        let Shared { plan, design, graph, .. } = self.shared.clone();
        Overrides { plan, design, graph, ignore_private_run: self.ignores_private_run }
    }

    /// Who is asking: `worker` is the command's `--worker`. The rest comes from the environment and the worktree.
    pub fn caller(&mut self, worker: Option<&Worker>) -> Result<Caller> {
        caller_in(&self.store()?.settings.here, worker)
    }

    pub fn print_warnings(&mut self) {
        for warning in self.store.iter().flat_map(|store| store.take_warnings()).collect::<Vec<_>>() {
            self.warn(warning);
        }
    }

    /// Prints the command's result: `value` under `--json`, else whatever `text` writes.
    pub fn report(&mut self, value: &impl Serialize, text: impl FnOnce(&mut Out)) -> Result<()> {
        self.out.report(self.shared.json, value, text);
        Ok(())
    }

    pub fn warn(&mut self, message: impl std::fmt::Display) {
        self.err.styled(WARN, "warning: ").line(text::redact(&message.to_string())).flush();
    }

    /// Says on stderr what is happening, while it happens.
    pub fn progress(&mut self, message: impl std::fmt::Display) {
        self.err.line(message).flush();
    }

    pub fn fail(&mut self, error: &Error) {
        const ANY_HINT: &str =
            "correct that and run the command again, or examine this clone with `git delivery doctor`";
        self.exit_code = exit_code(error);
        // Messages quote what they were given, which may be a URL.
        let mut error = error.clone();
        let texts = [&mut error.message, error.hint.get_or_insert_with(|| ANY_HINT.to_owned())];
        for text in texts.into_iter().chain(error.problems.iter_mut().map(|problem| &mut problem.message)) {
            *text = text::redact(text);
        }
        if self.shared.json {
            let mut value = json!({ "error": error });
            if !error.written.is_empty() {
                value["written"] = json!(error.written);
            }
            self.out.json(&value);
            return;
        }
        self.err.styled(BAD, "error: ").line(&error.message);
        for problem in &error.problems {
            self.err.put("  ").line(problem);
        }
        for written in &error.written {
            self.err.put("written: ").line(written);
        }
        if let Some(hint) = &error.hint {
            self.err.styled(NAME, "hint: ").line(hint);
        }
    }

    /// Delivers the output and gives the exit code.
    pub fn finish(mut self) -> u8 {
        self.out.flush();
        if let Some(error) = self.out.failure.take() {
            self.err
                .styled(BAD, "error: ")
                .line(format_args!("the command ran, but its output could not be written: {error}"));
            self.exit_code = self.exit_code.max(1);
        }
        self.err.flush();
        // The process is about to end, and freeing a large store piece by piece would only delay that.
        std::mem::forget(self.store);
        self.exit_code
    }
}

/// [`Context::caller`] for a command that has no store yet.
pub fn caller_in(here: &Repo, worker: Option<&Worker>) -> Result<Caller> {
    let person = here.committer();
    let binding = Binding::read(here)?;
    Ok(Caller {
        named: match worker {
            Some(worker) => Some(worker.clone()),
            None => parse_variable("GIT_DELIVERY_WORKER")?,
        },
        bound: binding.as_ref().map(Holder::from),
        git_user: Worker::like(if person.email.is_empty() { &person.name } else { &person.email }),
        run: parse_variable("GIT_DELIVERY_RUN")?.or_else(|| binding?.run),
        is_agent: is_agent(),
    })
}

fn parse_variable<T: FromStr<Err = String>>(name: &str) -> Result<Option<T>> {
    let Some(value) = exec::env(name) else { return Ok(None) };
    value.parse().map(Some).map_err(|reason| Error::usage(reason).hint(format!("correct {name}")))
}

pub fn exit_code(error: &Error) -> u8 {
    match error.kind {
        Kind::Usage | Kind::Invalid | Kind::Io => 1,
        Kind::Conflict | Kind::Refused => 2,
        Kind::Remote => 3,
    }
}

fn is_agent() -> bool {
    exec::env("GIT_DELIVERY_ROLE").is_some()
}

/// The task that a fleet started this process's agent for. Unlike a [`Caller`], it needs no readable store.
pub fn agents_task() -> Option<Key> {
    exec::env("GIT_DELIVERY_TASK").filter(|_| is_agent()).map(|task| Key::of(&task))
}

/// Passes an operation's news and its commands' output to stderr, which keeps stdout for the result.
pub fn watcher(context: &mut Context) -> impl FnMut(Progress) -> Result<()> {
    |progress| {
        if let Progress::News(line) | Progress::Output(line) = progress {
            context.progress(line);
        }
        Ok(())
    }
}
