//! Commands with which a person sees and steers a run.

mod answer;
mod cancel;
mod diff;
mod retry;
mod revert;
pub mod watch;

use super::out::{BOLD, Out};
use crate::local::Fleets;
use crate::model::state::Stage;
use crate::ops::steer::Steered;
use crate::store::Store;

super::commands::commands! {
    /// See the tasks and their agents' output live, and steer with keys
    Watch(watch::Watch),
    /// Show what a task changes, or the open run
    Diff(diff::Diff),
    /// Answer a task's question, or give its agents an instruction
    Answer(answer::Answer),
    /// Give tasks another go, from where they failed or from nothing
    Retry(retry::Retry),
    /// Stop tasks and close them for good, keeping their work
    Cancel(cancel::Cancel),
    /// Take merged tasks out of their run or the default branch, verified
    Revert(revert::Revert),
}

/// Says what comes next for a task that was answered or retried.
fn describe_outlook(out: &mut Out, store: &Store, verb: &str, steered: &Steered) {
    let id = &steered.id;
    out.put(verb).put(" ").styled(BOLD, id).put(". ");
    match (steered.stage, &steered.holder) {
        (Stage::Building | Stage::ChangesRequested, Some(holder)) => out.line(format_args!(
            "{holder} holds it: a fleet stops its agent and starts it again with your words, on the work so far. Any other worker finds them in `git delivery prompt {id}`."
        )),
        (Stage::Ready | Stage::ChangesRequested, _) => {
            let fleets = Fleets(&store.settings.plan);
            let command = steered.run.as_ref().map(|run| fleets.command(&fleets.folder(run)));
            let command = command.as_deref().unwrap_or("git delivery fleet");
            out.line(format_args!("A running fleet takes it up; if none runs, start one with `{command}`."))
        }
        (Stage::InReview, _) => out.line("Its submitted work stands, and goes to a reviewer again."),
        _ => {
            out.line(format_args!("As things stand, {}.", steered.reason));
            out.lines("  ", steered.hint.as_deref().unwrap_or_default())
        }
    };
    describe_kept(out, steered);
}

fn describe_kept(out: &mut Out, steered: &Steered) {
    for name in &steered.kept {
        out.line(format_args!("  Its work so far is kept in this clone as {name}."));
    }
}
