//! `init`.

use clap::Args;

use crate::agent::Program;
use crate::base::{Result, json, text};
use crate::cli::flags::PushFlag;
use crate::cli::workstation::render_hooks;
use crate::cli::{Context, Run};
use crate::ops;
use crate::ops::hooks::{self, Standard};

#[derive(Args)]
#[command(after_long_help = include_str!("../help/init.txt"))]
pub struct Init {
    #[command(flatten)]
    push: PushFlag,
    /// The shell command that must pass before a merge, or '' for none [default: the project's usual test command]
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// Do not install the commit-hygiene hooks
    #[arg(long)]
    no_hooks: bool,
    /// Also write a section of AGENTS.md, and register `git delivery mcp` for claude, codex, gemini or opencode
    /// [default: those that the project uses]
    #[arg(long, value_name = "PROGRAM", num_args = 0.., value_delimiter = ',')]
    agents: Option<Vec<Program>>,
    /// Take out again what --agents put in
    #[arg(long, conflicts_with = "agents")]
    remove_agents: bool,
}

impl Run for Init {
    fn run(self, context: &mut Context) -> Result<()> {
        let store = context.project_store()?;
        let (caller, destination) = (context.caller(None)?, self.push.destination());
        let programs = match self.agents {
            Some(named) if named.is_empty() => Some(ops::agents::programs_in_use(&store)?),
            named => named,
        };
        let done = ops::init::run(&store, &caller, destination, self.verify.as_deref(), |files| match &programs {
            Some(programs) => ops::agents::introduce(&store, files, programs),
            None if self.remove_agents => ops::agents::withdraw(&store, files),
            None => Ok(()),
        })?;
        let hooks = (!self.no_hooks).then(|| hooks::install(&store.settings.here)).transpose()?;
        context.print_warnings();
        // A new store, which sees the default branch that was just configured.
        let policy = Standard::last_fetched_or_default(context.reopen_store())?.policy;
        let mut value = json::value(&done);
        value["hooks"] = json::value(&hooks);
        if let Some(programs) = &programs {
            value["agents"] = json::value(programs);
        }
        context.report(&value, |out| {
            match &done.remote {
                Some(remote) => {
                    out.line(format_args!("Claims live on `{remote}`, and the plan on its branch {}.", done.branch))
                }
                None => out.line(format_args!(
                    "There is no remote, so claims live in this repository, and the plan on {}.",
                    done.branch
                )),
            };
            match (done.commit, text::list(&done.files)) {
                (Some(commit), files) => out.line(format_args!("Committed {files} as {}.", commit.short())),
                (None, files) if files.is_empty() => out.line("The plan is already there."),
                (None, files) => out.line(format_args!("Wrote {files}; they count once they are merged.")),
            };
            if let Some(verify) = &done.checks.verify {
                out.line(format_args!("Work merges only if `{verify}` passes. That is the policy's `verify`; `init --verify COMMAND` names another."));
            } else if policy.verify.is_none() {
                out.line("No test command was found, so work merges unchecked. Name one with `init --verify COMMAND`.");
            }
            if let Some(setup) = &done.checks.setup {
                out.line(format_args!("Each new worktree first runs `{setup}`, the policy's `setup`."));
            }
            match programs.as_deref() {
                Some([]) => _ = out.line("The project has no agent program's files. Name yours: `git delivery init --agents claude`."),
                Some(programs) => _ = out.line(format_args!("Set up for {}, once you trust this folder there.", text::list(programs))),
                None => {}
            }
            hooks.iter().for_each(|hooks| render_hooks(out, hooks, &policy));
            out.heading("Next:");
            if done.commit.is_none() && !done.files.is_empty() {
                out.line("  git delivery add \"First task\"");
                out.line(format_args!("  commit the plan and get it onto {}", done.branch));
            } else {
                out.line("  git delivery plan \"A goal\" --push    # or: git delivery add \"First task\" --push");
            }
            out.line("  git delivery fleet    # agents build, review and merge what is ready");
        })
    }
}
