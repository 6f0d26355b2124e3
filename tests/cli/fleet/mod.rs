//! Fleets of scripted agents, which are real processes in real worktrees.
#![cfg(unix)]

mod agents;
mod base;
mod built_in;
mod commits;
mod gates;
mod inherited;
mod interruptions;
mod morning;
mod plans;
mod private;
mod rewriting;
mod setbacks;
mod steering;
mod trains;
mod watch;

use std::process::Child;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Dir, Outcome, Transport, World, graph};
use crate::task::{merges, plain, project, wait_until};

/// A builder that does its task, and a reviewer that approves.
const WORK: &str = r#"echo "$T" > "$T.txt"; git add -A; git commit -qm "Do $T""#;
const APPROVE: &str = "echo Approved.";

/// Writes the agent's script and returns its path. `$T` is the task, `$N` counts its attempts in this role, and
/// `$HOME/calls` gets a line for each. The prompt is saved as `$HOME/$T.$role.$N`.
fn agent(world: &World, builder: &str, reviewer: &str) -> String {
    let script = format!(
        "T=$GIT_DELIVERY_TASK; R=$GIT_DELIVERY_ROLE; echo \"$T $R\" >> $HOME/calls; N=$(grep -cx \"$T $R\" $HOME/calls); cat > $HOME/$T.$R.$N\n\
         if [ $R = reviewer ]; then\n{reviewer}\nelse\n{builder}\nfi"
    );
    world.folder("home").script("agent", &script).path.join("agent").display().to_string()
}

fn spawn(place: &Dir, flags: &[&str], agent: &str) -> Child {
    place.spawn(&[&["fleet", "--run", "r"], flags, &["--", agent]].concat())
}

fn fleet(place: &Dir, flags: &[&str], agent: &str) -> Outcome {
    Outcome::wait(spawn(place, flags, agent))
}

fn calls(world: &World, call: &str) -> usize {
    std::fs::read_to_string(world.folder("home").path.join("calls"))
        .unwrap_or_default()
        .lines()
        .filter(|line| line.contains(call))
        .count()
}

fn landed(world: &World, id: &str) -> usize {
    merges(&world.store(), "integration/r", id)
}

/// Whether the process whose ID is in `$HOME/<file>` still runs.
fn is_running(world: &World, file: &str) -> bool {
    let home = world.folder("home");
    let state = home.command("ps").args(["-o", "stat=", "-p", home.read(file).trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

fn signal(world: &World, name: &str, pid: impl ToString) {
    assert!(
        world
            .folder("home")
            .command("sh")
            .args(["-c", &format!("kill -{name} {}", pid.to_string())])
            .status()
            .unwrap()
            .success()
    );
}
