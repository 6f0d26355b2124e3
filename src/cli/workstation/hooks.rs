//! `hooks`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::Context as _;
use clap::Args;
use serde_json::json;

use crate::base::{Error, Problem, Result, text};
use crate::cli::context::{agents_task, caller_in};
use crate::cli::out::{DIM, GOOD, Out, WARN};
use crate::cli::{Context, Run};
use crate::hygiene::Rule;
use crate::model::plan::policy::hygiene::Gitleaks;
use crate::model::plan::{POLICY_PATH, Policy};
use crate::ops::hooks::{self, Call, Hook, Hooks, Standard, State};

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery hooks install
  git delivery hooks status")]
pub struct ManageHooks {
    #[command(subcommand)]
    command: Command,
}

crate::cli::commands::commands! {
    /// Install the hooks for every worktree; existing hooks still run
    Install(Install),
    /// Remove the hooks and put the earlier ones back
    Uninstall(Uninstall),
    /// Show the hooks, their rules, and how to allow an exception
    Status(ShowStatus),
    /// Run one hook's checks, as from a hook manager
    Run(RunHook),
}

impl Run for ManageHooks {
    fn run(self, context: &mut Context) -> Result<()> {
        self.command.run(context)
    }
}

#[derive(Args)]
#[command(after_long_help = "Where core.hooksPath names a shared folder or a hook manager's, this changes nothing, \
prints the lines to add, and exits 2.

Examples:
  git delivery hooks install")]
pub struct Install {}

impl Run for Install {
    fn run(self, context: &mut Context) -> Result<()> {
        let hooks = hooks::install(&context.repo()?)?;
        match &hooks.left_alone {
            Some(reason) if !hooks.are_active() => {
                let lines = missing(&hooks).map(|hook| Problem::new(hook.as_str(), None, hook.line_to_add()));
                Err(Error::refused(format!("the hooks were not installed, because {reason}"))
                    .problems(lines.collect())
                    .hint("add each line to the hook of that name, then check with `git delivery hooks status`"))
            }
            _ => report_with_rules(context, &hooks),
        }
    }
}

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery hooks uninstall")]
pub struct Uninstall {}

impl Run for Uninstall {
    fn run(self, context: &mut Context) -> Result<()> {
        let repo = context.repo()?;
        let hooks = hooks::uninstall(&repo, &caller_in(&repo, None)?)?;
        context.report(&hooks, |out| {
            out.line("No git-delivery hook is installed now.");
            for hook in hooks.hooks.iter().filter(|hook| hook.state == State::Called) {
                out.line(format_args!("Your own {} hook still calls it; remove that line by hand.", hook.name));
            }
            for path in &hooks.kept {
                out.line(format_args!("Kept, and no longer run: {}", path.display()));
            }
        })
    }
}

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery hooks status --json")]
pub struct ShowStatus {}

impl Run for ShowStatus {
    fn run(self, context: &mut Context) -> Result<()> {
        let hooks = hooks::status(&context.repo()?)?;
        report_with_rules(context, &hooks)
    }
}

fn report_with_rules(context: &mut Context, hooks: &Hooks) -> Result<()> {
    let standard = Standard::last_fetched_or_default(context.project_store())?;
    standard.caveat.inspect(|caveat| context.warn(caveat));
    let mut value = json!(hooks);
    value["rules"] = json!(standard.policy.hygiene);
    context.report(&value, |out| render_hooks(out, hooks, &standard.policy))
}

fn missing(hooks: &Hooks) -> impl Iterator<Item = Hook> {
    hooks.hooks.iter().filter(|hook| matches!(hook.state, State::Missing | State::Outdated)).map(|hook| hook.name)
}

/// The hooks, any lines to add by hand, the rules, and how to allow an exception to each.
pub fn render_hooks(out: &mut Out, hooks: &Hooks, policy: &Policy) {
    out.heading(format_args!("Hooks in {}", hooks.folder.display()));
    for hook in &hooks.hooks {
        let style = if matches!(hook.state, State::Installed | State::Called) { GOOD } else { WARN };
        out.put(format_args!("  {:<12}", hook.name)).styled(style, hook.state);
        if hook.edited {
            out.styled(WARN, ", with lines that somebody added");
        }
        if let Some(chained) = &hook.chained {
            out.styled(DIM, format_args!(", and runs {}", chained.display()));
        }
        out.end();
    }
    match &hooks.left_alone {
        _ if hooks.are_active() => {}
        Some(reason) => {
            out.line(format_args!("Left alone, because {reason}. Add to each hook:"));
            for hook in missing(hooks) {
                out.line(format_args!("  {hook:<12}{}", hook.line_to_add()));
            }
        }
        None => drop(out.line("Install them with `git delivery hooks install`.")),
    }
    out.heading("Rules");
    for &rule in Rule::ALL {
        let (what, exception) = describe(rule, policy);
        out.line(format_args!("  {rule:<10}{:<8}{what}", rule.level(&policy.hygiene)));
        out.styled(DIM, format_args!("{:20}allow: {exception}", "")).end();
    }
    out.line(format_args!(
        "Exceptions go under \"hygiene\" in {POLICY_PATH} and count once they are on the default branch."
    ));
    out.line(r#"Any rule can be "refuse", "warn" or "off" there: {"hygiene": {"trailers": "warn"}}"#);
}

fn describe(rule: Rule, policy: &Policy) -> (String, &'static str) {
    let rules = &policy.hygiene;
    match rule {
        Rule::Trailers => {
            ("Co-authored-by, and agents' trailers and footers".to_owned(), r#""allowTrailers": ["Assisted-by"]"#)
        }
        Rule::Author => {
            let who = match rules.maintainers.len() {
                0 => "a bot or an agent as author".to_owned(),
                listed => format!("an author other than the {}", text::count(listed, "listed maintainer")),
            };
            (who, r#""maintainers": [every address that may be an author]"#)
        }
        Rule::NulBytes => ("NUL bytes in a text file".to_owned(), "`PATH binary` in .gitattributes"),
        Rule::Secrets => {
            let gitleaks = match rules.gitleaks {
                Gitleaks::Auto => "; gitleaks too before a push, if it is installed",
                Gitleaks::Required => "; gitleaks too before a push",
                Gitleaks::Off => "",
            };
            (
                format!("keys and tokens{gitleaks}"),
                r#""allowSecrets": [fingerprint] or "allowSecretsIn": ["tests/keys/"]"#,
            )
        }
        Rule::Paths => {
            let added = rules.forbidden_paths.iter().map(String::as_str);
            (
                text::list([".env and credential files", "agents' runtime state"].into_iter().chain(added)),
                r#""forbiddenPaths": ["!.env.ci"]"#,
            )
        }
        Rule::Size => (
            format!("a commit of over {} files or {} bytes", rules.max_files, rules.max_bytes),
            r#""maxFiles", "maxBytes""#,
        ),
    }
}

#[derive(Args)]
#[command(after_long_help = "Pass on git's arguments, and for pre-push its standard input.

Examples:
  git delivery hooks run pre-commit
  git delivery hooks run commit-msg .git/COMMIT_EDITMSG")]
pub struct RunHook {
    /// commit-msg, pre-commit or pre-push
    name: Hook,
    /// The arguments that git gave the hook
    args: Vec<OsString>,
    /// The shim that is calling, whose earlier hook is to run too
    #[arg(long, hide = true)]
    shim: Option<PathBuf>,
}

impl Run for RunHook {
    fn run(self, context: &mut Context) -> Result<()> {
        let mut input = Vec::new();
        if self.name == Hook::PrePush {
            if io::stdin().is_terminal() {
                return Err(Error::usage("pre-push needs git's list of refs as its input")
                    .hint("pass the hook's input on (`use_stdin: true` in lefthook), or use `git delivery hygiene`"));
            }
            io::stdin().read_to_end(&mut input).context("could not read the list of refs")?;
        }
        let call = Call { hook: self.name, args: self.args, input, shim: self.shim, agents_task: agents_task() };
        let verdict = hooks::run(&call, || context.project_store())?;
        verdict.warnings.iter().for_each(|warning| context.warn(warning));
        context.exit_code = verdict.exit_code;
        context.report(&json!({ "hook": call.hook, "warnings": verdict.warnings }), |_| {})
    }
}
