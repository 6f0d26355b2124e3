//! Plans, clones and remotes of awkward shapes.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use crate::claims;
use crate::fixture::{self, Fixture, Size};
use crate::harness::{Bench, median, time_git};
use crate::support::{Dir, Outcome, Transport, World, graph};

pub fn run(_: &mut Bench) {
    println!(
        "\n### Awkward shapes, in ms\n\n| Shape | git: list | git: push | `check` | `ready` | `show` | `status` | `analyze` | `claim` | `update` |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    type Shape = (&'static str, fn(usize) -> usize);
    let shapes: [Shape; 2] = [("one chain of", |task| task - 1), ("one task with dependents:", |_| 0)];
    for ((name, after), tasks) in shapes.into_iter().flat_map(|shape| [(shape, 10_000), (shape, 100_000)]) {
        let specs: Vec<String> = (0..tasks)
            .map(|task| if task == 0 { "T0".to_owned() } else { format!("T{task}:T{}", after(task)) })
            .collect();
        let world = World::on_disk();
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

    let branch = format!("refs/heads/claims/{}", git_delivery::model::plan::Key::of(&shown));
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
}

fn shape_row(name: &str, app: &Dir, shown: &str, free: &str) {
    let app = app.worker("bench");
    let delivery = |args: &[&str]| time_git(&app, &[&["delivery"], args].concat());
    let typical = |time: &dyn Fn() -> Duration| median((0..7).map(|_| time()).collect());
    let reads = [&["check"][..], &["ready"], &["show", shown], &["status"], &["analyze"]];
    let mut times =
        vec![typical(&|| claims::list(&app)), typical(&|| claims::push_one(&app, &format!("pushed-{free}")))];
    times.extend(reads.map(|args| typical(&|| delivery(args))));
    times.extend([delivery(&["claim", free]), typical(&|| delivery(&["update", free, "--epoch", "1"]))]);
    println!("| {name} | {} |", times.iter().map(|time| time.as_millis().to_string()).collect::<Vec<_>>().join(" | "));
}
