//! From `start` to a merge, with real worktrees and real pushes.

mod attributes;
mod crashes;
mod foreign_keys;
mod gates;
mod merging;
mod pointers;
mod privacy;
mod pushing;
pub mod repositories;
mod retiring;
mod reverting;
mod reviewing;
mod runs;
mod signing;
mod starting;
mod steering;
mod syncing;
mod taken_back;
mod trains;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Dir, Transport, World, graph};

/// Later than any default lease and its grace.
pub const LATER: &str = "2099-01-01T00:00:00Z";

/// A project of `tasks` with `policy` merged.
pub fn project(world: &World, transport: Transport, tasks: &[&str], policy: &Value) -> Dir {
    world.project_with(transport, &[("graph.json", &graph(tasks)), ("policy.json", policy)])
}

pub fn plain(world: &World, transport: Transport, tasks: &[&str]) -> Dir {
    project(world, transport, tasks, &json!({}))
}

/// Runs `start` with `args`, and returns the new worktree.
#[track_caller]
pub fn start(place: &Dir, args: &[&str]) -> Dir {
    place.cd(place.json(&[&["start"], args].concat())["worktree"].as_str().unwrap())
}

/// Starts `id` as alice, commits the file `<id>.txt`, and submits.
#[track_caller]
pub fn submitted(place: &Dir, id: &str) -> Dir {
    let worktree = start(place, &[id, "--worker", "alice"]);
    worktree.write(&format!("{id}.txt"), "work\n").commit("Do the work");
    worktree.json(&["submit"]);
    worktree
}

#[track_caller]
pub fn approve(place: &Dir, id: &str) {
    place.json(&["review", id, "--approve", "--worker", "rita"]);
}

#[track_caller]
pub fn approved(place: &Dir, id: &str) -> Dir {
    let worktree = submitted(place, id);
    approve(place, id);
    worktree
}

/// The IDs that `ready` lists.
#[track_caller]
pub fn ready(place: &Dir, args: &[&str]) -> Vec<String> {
    let report = place.json(&[&["ready"], args].concat());
    report["readyToStart"].as_array().unwrap().iter().map(|row| row["task"].as_str().unwrap().to_owned()).collect()
}

/// How many merges of `id` the store's `branch` has.
pub fn merges(store: &Dir, branch: &str, id: &str) -> usize {
    store
        .git(&["log", "--merges", "--format=%s", branch])
        .lines()
        .filter(|subject| subject.starts_with(&format!("[{id}] ")))
        .count()
}

#[track_caller]
pub fn wait_until(what: &str, is_true: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_true() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Every object of the store as text, whether or not a branch still has it.
pub fn everything_stored(world: &World) -> String {
    world.store().git(&["cat-file", "--batch-all-objects", "--batch"])
}
