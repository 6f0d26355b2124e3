//! `retry`.

use clap::Args;
use serde_json::json;

use crate::base::Result;
use crate::cli::flags::not_blank;
use crate::cli::{Context, Run};
use crate::ops;
use crate::ops::steer::retry::RetryRequest;

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery retry API.02
  git delivery retry API.02 --fresh --note \"Build on the existing parser\"
  git delivery retry --all")]
pub struct Retry {
    /// The tasks; an agent that works on one is stopped
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every parked task
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Words for every later builder and reviewer
    #[arg(long, value_name = "TEXT", value_parser = not_blank, allow_hyphen_values = true)]
    note: Option<String>,
    /// Start from nothing; the work so far is kept under a ref of this clone
    #[arg(long)]
    fresh: bool,
}

impl Run for Retry {
    fn run(self, context: &mut Context) -> Result<()> {
        let request = RetryRequest { names: (!self.all).then_some(self.ids), note: self.note, fresh: self.fresh };
        let (store, caller) = (context.store()?, context.caller(None)?);
        let retried = ops::steer::retry::run(&store, &caller, &request)?;
        context.report(&json!({ "retried": retried }), |out| {
            if retried.is_empty() {
                out.line("No task is parked.");
            }
            retried.iter().for_each(|steered| super::describe_outlook(out, &store, "Freed", steered));
        })
    }
}
