//! Timings of the work queue, and what contention between workers costs in pushes.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Stdio;
use std::time::Instant;

use git_delivery::model::journal::Entry;
use git_delivery::model::journal::queue::Envelope;
use serde_json::json;

use crate::claims::READ_ROUNDS;
use crate::fixture::{self, Fixture, SIZES};
use crate::harness::{Bench, time_git};
use crate::support::{self, Dir, Outcome, Transport, World};

const ROUNDS: usize = 21;
const EVENTS: usize = 20_000;
const WORKERS: usize = 32;
const TASKS: usize = 200;

pub fn run(bench: &mut Bench) {
    for size in SIZES {
        let fixture = Fixture::new(size, Transport::Daemon);
        bench.table(&format!("Queue, {size}"));
        commands(bench, &fixture, "first");
        add_history(&fixture, size.finished());
        bench.table(&format!("Queue, {size}, {EVENTS} journal events"));
        commands(bench, &fixture, "second");
        bench.memory(&fixture.app, &["next", "--json"], 100);
    }
    let title = format!("{WORKERS} workers loop on `next --claim` until {TASKS} tasks are taken");
    bench.table_of(&title, &["Workers", "Time", "Pushes a claim", "Target"]);
    contend(bench, "A clone each", WORKERS, false);
    contend(bench, "One clone for all", 1, false);
    contend(bench, "A clone and one name each", WORKERS, true);
}

fn commands(bench: &mut Bench, Fixture { app, .. }: &Fixture, pass: &str) {
    let list = |_| time_git(app, &["ls-remote", "--heads", "origin"]);
    let list_and_push = |round| {
        let branch = format!("refs/heads/{pass}-{round}");
        list(round) + time_git(app, &["push", "-q", "origin", &format!("{}:{branch}", small_commit(app, &branch))])
    };
    let claim =
        |round| time_git(app, &["delivery", "next", "--claim", "--json", "--worker", &format!("{pass}-{round}")]);
    bench.compare("`next --claim`", None, ROUNDS, claim, list_and_push);
    let holder = format!("{pass}-0");
    let reads: [(_, &[&str]); 3] = [
        ("`next`", &["next", "--json", "--worker", "newcomer"]),
        ("`next` for a holder", &["next", "--json", "--worker", &holder]),
        ("`lane probe`", &["lane", "probe", "normal", "--json"]),
    ];
    for (name, args) in reads {
        bench.compare(name, None, READ_ROUNDS, |_| time_git(app, &[&["delivery"], args].concat()), list);
    }
}

/// A commit with no parent and one small file, as a first claim is.
fn small_commit(dir: &Dir, text: &str) -> String {
    let blob = feed(dir, &["hash-object", "-w", "--stdin"], text);
    dir.git(&["commit-tree", "-m", text, &feed(dir, &["mktree"], &format!("100644 blob {blob}\tfile\n"))])
}

fn feed(dir: &Dir, args: &[&str], input: &str) -> String {
    let mut git = dir.command("git").args(args).stdin(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    Outcome::wait(git).code(0).stdout.trim_end().to_owned()
}

/// A journal of messages, all but the last hundred read, and then a hundred grooming decisions.
fn add_history(fixture: &Fixture, first_open: usize) {
    let mut stream = String::new();
    for event in 0..EVENTS {
        let (id, is_sent) = (format!("m{}", event / 2), event % 2 == 0);
        let subject = format!("Event {event}\n\nEvent: - about {id}\n");
        let head = "commit refs/heads/delivery/journal\ncommitter Worker <worker@example.com> 1790000000 +0000";
        writeln!(stream, "{head}\ndata {}\n{subject}", subject.len()).unwrap();
        if is_sent {
            let message = json!({"id": id, "from": "alice", "to": "lead", "type": "note", "text": "Hello", "at": "2026-10-01T08:00:00Z"});
            let file =
                json!({"schema": 1, "message": message, "sequence": event, "readers": {"only": ["lead"]}}).to_string();
            writeln!(stream, "M 100644 inline {}\ndata {}\n{file}", Envelope::path(&id), file.len()).unwrap();
        } else if event < EVENTS - 200 {
            writeln!(stream, "D {}", Envelope::path(&id)).unwrap();
        }
    }
    feed(&fixture.world.store(), &["fast-import", "--quiet"], &stream);
    let decisions: Vec<_> = (first_open..first_open + 100)
        .map(|index| json!({"task": fixture::id(index), "decision": "promote"}))
        .collect();
    fixture.app.run_with_input(&["groom"], &json!(decisions).to_string()).code(0);
}

/// A worker must have no own work to resume, so it takes a new name for each task, or `blocks` each.
fn contend(bench: &mut Bench, name: &str, clones: usize, blocks: bool) {
    let (world, ids) = (World::on_disk(), (0..TASKS).map(fixture::id).collect::<Vec<_>>());
    let app = world.project(Transport::Daemon, &support::graph(&ids.iter().map(String::as_str).collect::<Vec<_>>()));
    let clones: Vec<Dir> = (0..clones).map(|n| world.peer(&app, &format!("clone-{n}"))).collect();
    let trace = world.path().join("trace");
    let work = |at: usize| {
        let (clone, mut taken) = (&clones[at % clones.len()], Vec::new());
        loop {
            let worker = clone.worker(&format!("w{at}-{}", if blocks { 0 } else { taken.len() }));
            let next = worker.with_env("GIT_TRACE", trace.to_str().unwrap()).json(&["next", "--claim"]);
            let Some(task) = next["task"].as_str() else { return taken };
            if blocks {
                worker.run(&["update", task, "--epoch", "1", "--state", "blocked", "--blocker", "paused"]).code(0);
            }
            taken.push(task.to_owned());
        }
    };
    let began = Instant::now();
    let mut taken: Vec<String> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|at| scope.spawn(move || work(at))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let seconds = began.elapsed().as_secs_f64();
    taken.sort();
    assert_eq!(taken, ids, "each task is taken exactly once");
    let pushes = std::fs::read_to_string(trace).unwrap().matches("built-in: git push ").count();
    assert!(pushes >= TASKS, "the trace has every push");
    println!("| {name} | {seconds:.1} s | {} |", bench.judge(name, pushes as f64 / TASKS as f64, 1.5));
}
