//! Commands at every size and on awkward shapes, to show whatever grows faster than its input.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::claims;
use crate::fixture::{self, Fixture, Size};
use crate::harness::{Bench, median, time_git};
use crate::support::{Dir, Outcome, Transport, World, graph};

/// `ID` stands for a free task. They run in this order, so each finds what the one before it left.
const COMMANDS: [&str; 37] = [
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
const IN_WORKTREE: [&str; 4] = ["sync", "verify", "hygiene", "submit"];

pub fn sizes(_: &mut Bench) {
    let sizes = [50, 500, 10_000, 100_000];
    let columns = sizes.map(|size| {
        let fixture = Fixture::new(Size(size), Transport::Daemon);
        fixture.app.write(".delivery/policy.json", r#"{"verify": ["true"]}"#).publish("Add a check");
        // The first pass only warms what the others would otherwise pay for once.
        let passes = if size < 100_000 { &[false, false, true][..] } else { &[false, true] };
        passes.iter().map(|json| pass(&fixture, *json)).collect::<Vec<_>>().split_off(passes.len() - 2)
    });
    println!(
        "\n### Each command by size, in ms as text / as JSON\n\n| Command | 50 | 500 | 10,000 | 100,000 |\n|---|--:|--:|--:|--:|"
    );
    for (row, command) in COMMANDS.iter().enumerate() {
        let cells =
            columns.each_ref().map(|column| format!("{} / {}", column[0][row].as_millis(), column[1][row].as_millis()));
        let name: Vec<&str> =
            command.split(' ').take_while(|word| *word != "ID" && *word != "x" && *word != "--to").collect();
        println!("| `{}` | {} |", name.join(" "), cells.join(" | "));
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
    COMMANDS.iter().map(time).collect()
}

pub fn shapes(bench: &mut Bench) {
    println!(
        "\n### Awkward shapes, in ms\n\n| Shape | `check` | `ready` | `show` | `status` | `analyze` | `claim` | `update` |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    type Shape = (&'static str, fn(usize) -> usize);
    let shapes: [Shape; 2] = [("one chain of", |task| task - 1), ("one task with dependents:", |_| 0)];
    for ((name, after), tasks) in shapes.into_iter().flat_map(|shape| [(shape, 10_000), (shape, 100_000)]) {
        let specs: Vec<String> = (0..tasks)
            .map(|task| if task == 0 { "T0".to_owned() } else { format!("T{task}:T{}", after(task)) })
            .collect();
        let world = World::new();
        shape_row(
            &format!("{name} {tasks}"),
            &world.project(Transport::Daemon, &graph(&specs.iter().map(String::as_str).collect::<Vec<_>>())),
            "T0",
            "T0",
        );
    }
    let fixture = Fixture::new(Size(10_000), Transport::Daemon);
    let (store, shown) = (fixture.world.store(), fixture::id(4242));
    shape_row("10,000 tasks, 5,000 records", &fixture.app, &shown, &fixture.free_task());
    let tracking = fixture.world.peer(&fixture.app, "tracking");
    shape_row("the same, in a clone that tracks every record", &tracking, &shown, &fixture.free_task());

    let branch = format!("refs/heads/claims/{}", git_delivery::plan::Key::of(&shown));
    let commit =
        format!("commit {branch}\ncommitter Maintainer <maintainer@example.com> 1790000000 +0000\ndata 5\nrenew\n");
    let mut import = store.command("git").args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
    write!(import.stdin.take().unwrap(), "{commit}from {branch}^0\n{}", commit.repeat(4999)).unwrap();
    Outcome::wait(import).code(0);
    shape_row("the same, showing a record of 5,000 commits", &fixture.app, &shown, &fixture.free_task());

    for (tip, name) in store.git(&["show-ref"]).lines().filter_map(|line| line.split_once(' ')) {
        store.write(name, format!("{tip}\n"));
    }
    shape_row("the same, with loose refs on the remote", &fixture.app, &shown, &fixture.free_task());

    bench.table("Through a proxy that adds 50 ms a round trip, 500 tasks");
    let fixture = Fixture::new(Size(500), Transport::Daemon);
    let url = fixture.app.remote_url().unwrap();
    let (server, path) = url.trim_start_matches("git://").split_once('/').unwrap();
    fixture.app.git(&[
        "remote",
        "set-url",
        "origin",
        &format!("git://127.0.0.1:{}/{path}", delaying_proxy(server.to_owned())),
    ]);
    claims::reads(bench, &fixture);
    claims::writes(bench, &fixture);
}

fn shape_row(name: &str, app: &Dir, shown: &str, free: &str) {
    let app = app.worker("bench");
    let time = |rounds: usize, args: &[&str]| {
        median((0..rounds).map(|_| time_git(&app, &[&["delivery"], args].concat())).collect()).as_millis().to_string()
    };
    let reads = [&["check"][..], &["ready"], &["show", shown], &["status"], &["analyze"]].map(|args| time(3, args));
    println!(
        "| {name} | {} | {} | {} |",
        reads.join(" | "),
        time(1, &["claim", free]),
        time(3, &["update", free, "--epoch", "1"])
    );
}

/// Listens on loopback until the benchmark ends, and holds each chunk back for 25 ms in either direction.
fn delaying_proxy(server: String) -> u16 {
    fn relay(mut from: TcpStream, mut to: TcpStream) {
        let (sender, chunks) = std::sync::mpsc::channel::<(Instant, Vec<u8>)>();
        to.set_nodelay(true).unwrap();
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                let _ = sender.send((Instant::now() + Duration::from_millis(25), buffer[..length].to_vec()));
            }
        });
        std::thread::spawn(move || {
            for (due, chunk) in chunks {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                let _ = to.write_all(&chunk);
            }
            let _ = to.shutdown(Shutdown::Write);
        });
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let upstream = TcpStream::connect(&server).unwrap();
            relay(client.try_clone().unwrap(), upstream.try_clone().unwrap());
            relay(upstream, client);
        }
    });
    port
}

/// What a clone keeps, as it goes on reading and writing beside another worker.
pub fn growth(_: &mut Bench) {
    fn measure(path: &Path) -> (u64, u64) {
        let Ok(entries) = std::fs::read_dir(path) else { return (1, path.metadata().map_or(0, |file| file.len())) };
        entries
            .map(|entry| measure(&entry.unwrap().path()))
            .fold((0, 0), |(files, bytes), more| (files + more.0, bytes + more.1))
    }
    let fixture = Fixture::new(Size(500), Transport::Daemon);
    let workers = [fixture.app.worker("one"), fixture.peer("other").worker("two")];
    workers.iter().for_each(|worker| drop(worker.json(&["claim", &fixture.free_task()])));
    println!("\n### What a clone keeps\n\n| Calls | Private refs | Files | KB |\n|--:|--:|--:|--:|");
    for call in 1..=10_000 {
        if call % 20 == 0 {
            workers[1].json(&["renew", "--all"]);
        }
        time_git(
            &workers[0],
            &[
                &["delivery"][..],
                [&["renew", "--all"][..], &["status"], &["next"]].get(call % 10).unwrap_or(&&["ready"][..]),
            ]
            .concat(),
        );
        if [100, 1000, 5000, 10_000].contains(&call) {
            let (files, bytes) = measure(&fixture.app.path.join(".git/delivery"));
            println!(
                "| {call} | {} | {files} | {} |",
                fixture.app.git(&["for-each-ref", "refs/delivery"]).lines().count(),
                bytes / 1024
            );
        }
    }
}
