//! `answer`.

use clap::Args;

use crate::base::{Error, Result};
use crate::cli::{Context, Run};
use crate::ops;
use crate::ops::steer::answer::AnswerRequest;

#[derive(Args)]
#[command(after_long_help = "Examples:
  git delivery answer API.02 \"Use port 8443, and keep the old route\"")]
pub struct Answer {
    /// The task
    id: String,
    /// Your words, which every later builder and reviewer of the task is given
    #[arg(required = true)]
    text: Vec<String>,
}

impl Run for Answer {
    fn run(self, context: &mut Context) -> Result<()> {
        let request = AnswerRequest { name: self.id, text: self.text.join(" ") };
        if request.text.trim().is_empty() {
            return Err(Error::usage("the answer is empty")
                .hint(format!("to go on without one, run `git delivery retry {}`", request.name)));
        }
        let (store, caller) = (context.store()?, context.caller(None)?);
        let answered = ops::steer::answer::run(&store, &caller, &request)?;
        context.report(&answered, |out| super::describe_outlook(out, &store, "Answered", &answered))
    }
}
