//! The fleet commits the agent's work, and only that.

mod conflicts;
mod hooks;
mod left_out;
mod output;
mod pushes;
mod review;
mod taken_in;

use super::*;
use crate::task::everything_stored;

/// The files that the run adds to `main` or changes, without the ledger's.
fn merged_files(world: &World) -> Vec<String> {
    let changed = world.store().git(&["diff", "--name-only", "main...integration/r"]);
    changed.lines().filter(|path| !path.starts_with("ledger/")).map(str::to_owned).collect()
}

/// The prompt of an attempt, such as `A.builder.2`.
fn prompt(world: &World, attempt: &str) -> String {
    world.folder("home").read(attempt)
}
