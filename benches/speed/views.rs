//! Importing and showing a plan, against a cold `check` of the same plan.

use std::fmt::Write;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Bench, median, time_git};
use crate::support::{Dir, Transport, World};

const TARGET: f64 = 3.0;
/// The most that ten times the tasks may cost, as a multiple of ten times the time.
const GROWTH: f64 = 1.5;
const CLAIMS: usize = 200;

pub fn run(bench: &mut Bench) {
    let small = measure(10_000, 7);
    bench.table(&format!(
        "Views: 10,000 tasks with 2 KB of prose, 30% finished, {CLAIMS} claims, against a cold `check`"
    ));
    small.iter().for_each(|&(name, time, check)| bench.row(name, TARGET, time, check));
    let large = measure(100_000, 3);
    bench.table("Views: 100,000 tasks, against ten times the time at 10,000");
    for ((name, small, _), (_, large, _)) in small.into_iter().zip(large) {
        bench.row(name, GROWTH, large, small * 10);
    }
}

/// Each command's time, and that of `check` beside it.
fn measure(tasks: usize, rounds: usize) -> Vec<(&'static str, Duration, Duration)> {
    let world = World::on_disk();
    let empty = json!({"schemaVersion": 1, "tasks": []});
    let (app, fresh) = (world.project(Transport::Embedded, &empty), world.repo("fresh"));
    let ready = write_sources(&world.folder("sources"), tasks);
    app.run(&["import", "../sources/issues.jsonl", "--push"]).code(0);
    let claim: Vec<&str> = ["claim"].into_iter().chain(ready.iter().take(CLAIMS).map(String::as_str)).collect();
    app.worker("worker-1").run(&claim).code(0);

    let time =
        |dir: &Dir, args: &str| time_git(dir, &["delivery"].into_iter().chain(args.split(' ')).collect::<Vec<_>>());
    let commands = [
        ("`import` Beads, first time", "import ../sources/issues.jsonl"),
        ("`import` Task Master, first time", "import ../sources/tasks.json"),
        ("`import` Backlog.md, first time", "import ../sources/backlog"),
        ("`import` checklist, first time", "import ../sources/plan.md"),
        ("`import` CSV, first time", "import ../sources/plan.csv"),
        ("`import` Beads, unchanged", "import ../sources/issues.jsonl"),
        ("`export`", "export"),
        ("`export --format csv`", "export --format csv"),
        ("`analyze`", "analyze"),
        ("`generate`", "generate"),
        ("`graph`", "graph"),
        ("`graph --format mermaid`", "graph --format mermaid"),
        ("`graph --format dot`", "graph --format dot"),
        ("`board`", "board"),
        ("`board --html`", "board --html ../board.html"),
    ];

    let row = |(name, args): (&'static str, &str)| {
        let round = |round: usize| {
            // Moved aside and not deleted, which would slow the next files that the file system creates.
            let aside = world.folder("aside").path.join(format!("{name}{round}").replace(['`', ' '], ""));
            let _ = fs::rename(fresh.path.join("ledger"), aside);
            let _ = fs::remove_dir_all(app.path.join(".delivery/views"));
            fresh.write_json(".delivery/graph.json", &empty);
            // `check` reads the worktree and uses no cache, so every run of it is cold.
            let check = time(&app, "check");
            (time(if name.ends_with("first time") { &fresh } else { &app }, args), check)
        };
        let (ours, checks): (Vec<_>, Vec<_>) = (0..rounds).map(round).unzip();
        (name, median(ours), median(checks))
    };
    commands.into_iter().map(row).collect()
}

/// Writes one plan in every format, and returns the IDs that are ready in it.
fn write_sources(folder: &Dir, tasks: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(8);
    let finished = tasks * 3 / 10;
    let (mut beads, mut checklist, mut table) =
        (String::new(), String::new(), String::from("id,title,status,after,description\n"));
    let (mut task_master, mut ready) = (Vec::new(), Vec::new());
    for at in 0..tasks {
        let words: Vec<&str> =
            (0..300).map(|_| ["schema", "serve", "client", "cache", "answer", "retry"][random.usize(..6)]).collect();
        let (title, prose) = (format!("Task {at}: {}", words[..4].join(" ")), words.join(" "));
        let mut after: Vec<usize> =
            (0..random.usize(..5).min(at)).map(|_| random.usize(at.saturating_sub(500)..at)).collect();
        after.sort_unstable();
        after.dedup();
        let (id, names) = (format!("task-{at}"), after.iter().map(|other| format!("task-{other}")).collect::<Vec<_>>());
        let (status, mark) = if at < finished { ("done", 'x') } else { ("open", ' ') };
        let links: Value = names.iter().map(|name| json!({"depends_on_id": name, "type": "blocks"})).collect();
        let _ = writeln!(
            beads,
            "{}",
            json!({"id": id, "title": title, "status": status, "description": prose, "dependencies": links})
        );
        task_master
            .push(json!({"id": at, "title": title, "status": status, "description": prose, "dependencies": after}));
        let _ = writeln!(checklist, "- [{mark}] {title}\n  {prose}");
        let _ = writeln!(table, "{id},{title},{status},{},{prose}", names.join(" "));
        let file = format!(
            "---\nid: {id}\ntitle: '{title}'\nstatus: {status}\ndependencies: [{}]\n---\n{prose}\n",
            names.join(", ")
        );
        folder.write(&format!("backlog/tasks/{id}.md"), file);
        ready.extend((at >= finished && after.iter().all(|other| *other < finished)).then_some(id));
    }
    folder.write("issues.jsonl", beads).write("plan.md", checklist).write("plan.csv", table);
    folder.write_json("tasks.json", &json!({ "tasks": task_master }));
    ready
}
