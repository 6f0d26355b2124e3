//! The command that starts a fleet again, for the hints that are given once it has stopped.

use super::Options;
use crate::agent::Program;
use crate::model::plan::Id;

/// It has the fleet's limits, or it would go on with no budget, or merge what was to be left for people. It has none of
/// its scope, which may lack the task that the hint is for.
pub(super) fn command(run: &Id, options: &Options) -> String {
    let Options { command, reviewer, jobs, timeout, budget, review, merge, pr, .. } = options;
    let mut words = vec![format!("git delivery fleet --run {run} --jobs {jobs}")];
    words.extend(budget.dollars.map(|dollars| format!("--budget {dollars}")));
    words.extend(budget.tokens.map(|tokens| format!("--max-tokens {tokens}")));
    words.extend(timeout.map(|timeout| format!("--timeout {}s", timeout.0)));
    for (is_set, flag) in [(!review, "--no-review"), (!merge, "--no-merge"), (*pr, "--pr")] {
        words.extend(is_set.then(|| flag.to_owned()));
    }
    words.extend(reviewer.as_ref().map(|reviewer| format!("--reviewer {}", name_or(reviewer, "REVIEWER"))));
    if !command.is_empty() {
        words.push(format!("-- {}", name_or(command, "AGENT")));
    }
    words.join(" ")
}

/// Hints end up on shared pages, and anything more than an agent program's name may hold a key.
fn name_or<'a>(command: &'a [String], placeholder: &'a str) -> &'a str {
    match command {
        [name] if name.parse::<Program>().is_ok() => name,
        _ => placeholder,
    }
}
