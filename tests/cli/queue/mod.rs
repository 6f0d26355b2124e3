//! The work queue.

mod fixes;
mod grooming;
mod guard;
mod lanes;
mod messages;
mod next;
mod own_work;
mod prompts;
mod races;
#[cfg(unix)]
mod ticks;

use serde_json::{Value, json};

use crate::support::{Dir, Transport, World};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// A project whose tasks need only an `id`, on a remote.
fn project(tasks: Value) -> (World, Dir) {
    project_on(Transport::Path, tasks)
}

fn project_on(transport: Transport, mut tasks: Value) -> (World, Dir) {
    for task in tasks.as_array_mut().unwrap() {
        if task["title"].is_null() {
            task["title"] = format!("Task {}", task["id"].as_str().unwrap()).into();
        }
    }
    let (world, mut graph) = (World::new(), crate::support::graph(&[]));
    graph["tasks"] = tasks;
    let app = world.project(transport, &graph);
    (world, app)
}

fn set_policy(app: &Dir, policy: Value) {
    app.write_json(".delivery/policy.json", &policy).publish("Set the policy");
}

/// Runs a command, given as one line with no quoted words, that must succeed.
#[track_caller]
fn ok(dir: &Dir, line: &str) -> Value {
    dir.json(&line.split(' ').collect::<Vec<_>>())
}

fn run(dir: &Dir, line: &str) -> crate::support::Outcome {
    dir.run(&line.split(' ').collect::<Vec<_>>())
}

/// These keys of `value`, as text with a space between.
fn pick(value: &Value, keys: &str) -> String {
    let text = |key| value[key].as_str().map_or_else(|| value[key].to_string(), str::to_owned);
    keys.split(' ').map(text).collect::<Vec<_>>().join(" ")
}

fn each(list: &Value, keys: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|row| pick(row, keys)).collect()
}

/// Starts `id` as `worker`, and gives its worktree.
fn start(worker: &Dir, id: &str) -> Dir {
    worker.cd(worker.json(&["start", id])["worktree"].as_str().unwrap())
}

/// Starts `id`, commits a file and submits it. Gives the worktree.
fn submit(worker: &Dir, id: &str) -> Dir {
    let worktree = start(worker, id);
    worktree.write(&format!("{id}.txt"), "work\n").commit("Do the work");
    ok(&worktree, "submit");
    worktree
}

fn ledger(app: &Dir, id: &str, status: &str) {
    let text = format!("---\ntask: {id}\nstatus: {status}\n---\nEvidence of {id}.\n");
    app.write(&format!("ledger/tasks/{}.md", id.to_lowercase()), text).publish("Record a task");
}

fn journal_tip(world: &World) -> Option<String> {
    world.store().rev("refs/heads/delivery/journal")
}

fn tasks(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({ "id": id })).collect()
}
