//! Landing branches that are all approved, beside mergetrain. `MERGETRAIN` names its program, if that is not on `PATH`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Bench, median};
use crate::support::{Dir, Outcome, Transport, World, graph};

const BRANCHES: usize = 16;

#[derive(Clone, Copy)]
struct Case {
    test_seconds: u32,
    /// The branch that breaks the test.
    bad: Option<usize>,
    build_slots: usize,
}

struct Landed {
    time: Duration,
    test_runs: usize,
}

fn project(world: &World, case: Case) -> Dir {
    let ids: Vec<String> = (1..=BRANCHES).map(|number| format!("T{number}")).collect();
    let app = world.project(Transport::Path, &graph(&ids.iter().map(String::as_str).collect::<Vec<_>>()));
    let runs = world.folder("home").path.join("runs");
    app.write("test.sh", format!("echo >> {}; sleep {}; test ! -e broken\n", runs.display(), case.test_seconds))
        .write_json(".delivery/policy.json", &json!({ "verify": "sh test.sh" }))
        .write(".mergetrain.yaml", "version: 2\nproject: {name: app}\ngates: [{name: tests, run: sh test.sh}]\n")
        .publish("Check merges");
    app.git(&["config", "delivery.buildSlots", &case.build_slots.to_string()]);
    app
}

fn work(worktree: &Dir, case: Case, number: usize) {
    if case.bad == Some(number) {
        worktree.write("broken", "");
    }
    worktree.write(&format!("file{number}"), "work\n").commit("Work");
}

/// Times `program`, and checks that exactly the good branches have landed.
fn land(world: &World, app: &Dir, case: Case, program: &str, args: &[&str]) -> Landed {
    let began = Instant::now();
    app.command(program).args(args).output().unwrap();
    let time = began.elapsed();
    let files = world.store().git(&["ls-tree", "--name-only", "main"]);
    assert_eq!(files.matches("file").count(), BRANCHES - usize::from(case.bad.is_some()), "{program}: {files}");
    assert!(!files.contains("broken"));
    Landed { time, test_runs: world.folder("home").read("runs").lines().count() }
}

fn ours(case: Case) -> Landed {
    let world = World::on_disk();
    let app = project(&world, case);
    for number in 1..=BRANCHES {
        let id = format!("T{number}");
        let worktree = app.cd(app.json(&["start", &id, "--worker", "alice"])["worktree"].as_str().unwrap());
        work(&worktree, case, number);
        worktree.json(&["submit"]);
        app.json(&["review", &id, "--approve"]);
    }
    land(&world, &app, case, "git", &["delivery", "merge", "--queue"])
}

fn peers(program: &str, case: Case) -> Landed {
    let world = World::on_disk();
    let app = project(&world, case);
    for number in 1..=BRANCHES {
        let branch = format!("b{number}");
        app.git(&["worktree", "add", "-q", "-b", &branch, &format!("../{branch}")]);
        let worktree = world.folder(&branch);
        work(&worktree, case, number);
        let enqueue = ["enqueue", "--task", &branch, "--branch", &branch, "--auto"];
        Outcome::wait(worktree.command(program).args(enqueue).spawn().unwrap()).code(0);
    }
    land(&world, &app, case, program, &["daemon", "--once"])
}

pub fn run(bench: &mut Bench) {
    bench.table(&format!("Landing {BRANCHES} branches, beside mergetrain"));
    let peer: Option<PathBuf> = std::env::var_os("MERGETRAIN").map(PathBuf::from).or(which::which("mergetrain").ok());
    let one_bad = Case { test_seconds: 1, bad: Some(11), build_slots: 1 };
    let rows = [
        ("all good, an instant test", Case { test_seconds: 0, bad: None, build_slots: 1 }, 0.5, Some(1.0)),
        ("one bad, a 1 s test", one_bad, 0.7, Some(7.0)),
        ("the same with four build slots", Case { build_slots: 4, ..one_bad }, 0.5, None),
    ];
    for (name, case, target, most_runs) in rows {
        let rounds = if case.test_seconds == 0 { 5 } else { 1 };
        let landed: Vec<Landed> = (0..rounds).map(|_| ours(case)).collect();
        let time = median(landed.iter().map(|landed| landed.time).collect());
        match peer.as_ref().and_then(|peer| peer.to_str()) {
            Some(peer) => bench.row(name, target, time, median((0..rounds).map(|_| peers(peer, case).time).collect())),
            None => println!("| {name} | {} ms | not measured: needs mergetrain | | |", time.as_millis()),
        }
        if let Some(most_runs) = most_runs {
            let name = format!("{name}: test runs");
            println!("| {name} | | | {} |", bench.judge(&name, landed[0].test_runs as f64, most_runs));
        }
    }
}
