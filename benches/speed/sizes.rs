//! Commands at every size, to show whatever grows faster than its input.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::claims::{list, push_one};
use crate::fixture::{Fixture, Size};
use crate::harness::{Bench, time_git};
use crate::support::{Outcome, Transport};

/// `ID` stands for a free task. They run in this order, so each finds what the one before it left.
const COMMANDS: [&str; 39] = [
    "check",
    "ready",
    "status",
    "list",
    "show ID",
    "prompt ID",
    "next",
    "lane probe normal",
    "heartbeat",
    "groom list",
    "fix list",
    "review list",
    "log",
    "analyze",
    "graph",
    "board",
    "export",
    "board --html ../board.html",
    "generate --check",
    "doctor",
    "hooks status",
    "build-slot status",
    "claim ID",
    "update ID --epoch 1 --note x",
    "renew --all",
    "release ID --epoch 1 --note x",
    "groom ID promote",
    "msg send --to bench --type note x",
    "msg check",
    "start ID",
    "sync",
    "verify",
    "hygiene",
    "submit",
    "review ID --approve --worker other",
    "merge ID",
    "retire --merged",
    "edit ID --priority 1 --push",
    "add x --push",
];
const GRAPH: &str = ".delivery/graph.json";
const IN_WORKTREE: [&str; 4] = ["sync", "verify", "hygiene", "submit"];

/// The rows before those of [`COMMANDS`].
const OTHERS: [&str; 4] = [
    "plain git: listing the branches",
    "plain git: pushing one small commit",
    "plain git: committing and pushing an edited graph",
    "`ready`, after that edit",
];

pub fn run(_: &mut Bench) {
    let columns = [50, 500, 10_000, 100_000].map(|size| {
        let fixture = Fixture::new(Size(size), Transport::Daemon);
        fixture.app.write(".delivery/policy.json", r#"{"verify": ["true"]}"#).publish("Add a check");
        // The first pass pays for what is done only once, such as making the merge's worktree.
        [false, false, true].map(|json| pass(&fixture, json))
    });
    println!("\n### Each command by size, in ms as text / as JSON\n");
    println!("| Command | 50 | 500 | 10,000 | 100,000 |\n|---|--:|--:|--:|--:|");
    let name = |command: &str| {
        let words = command.split(' ').take_while(|word| !["ID", "x", "--to"].contains(word));
        format!("`{}`", words.collect::<Vec<_>>().join(" "))
    };
    for (row, name) in OTHERS.map(str::to_owned).into_iter().chain(COMMANDS.map(name)).enumerate() {
        let cells =
            columns.each_ref().map(|[_, text, json]| format!("{} / {}", text[row].as_millis(), json[row].as_millis()));
        println!("| {name} | {} |", cells.join(" | "));
    }
}

fn pass(fixture: &Fixture, json: bool) -> Vec<Duration> {
    let (id, app) = (fixture.free_task(), fixture.app.worker("bench"));
    let worktree = app.cd(format!("../app.worktrees/{}.2", git_delivery::plan::Key::of(&id)));
    let time = |command: &&str| {
        if *command == "hygiene" {
            worktree.write(&id, "work\n").commit("Do the work");
        }
        let words = command
            .split(' ')
            .map(|word| if word == "ID" { id.as_str() } else { word })
            .chain(json.then_some("--json"));
        let mut git = if IN_WORKTREE.contains(command) { &worktree } else { &app }.command("git");
        let began = Instant::now();
        let outcome = Outcome::wait(git.arg("delivery").args(words).stdout(Stdio::null()).spawn().unwrap());
        // `doctor` has findings here, such as the number of branches.
        assert!(outcome.status == Some(0) || *command == "doctor", "{command}: {}", outcome.stderr);
        began.elapsed()
    };
    app.write(GRAPH, app.read(GRAPH).replacen("\"title\": \"", "\"title\": \"x", 1));
    let edit =
        time_git(&app, &["commit", "-q", "-m", "Edit", GRAPH]) + time_git(&app, &["push", "-q", "origin", "main"]);
    let others = [list(&app), push_one(&app, "pushed"), edit, time(&"ready")];
    others.into_iter().chain(COMMANDS.iter().map(time)).collect()
}
