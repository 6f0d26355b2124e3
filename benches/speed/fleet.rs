//! A fleet of sleeping agents, beside an ideal schedule.

use std::time::Duration;

use serde_json::json;

use crate::harness::{Bench, time_git};
use crate::support::{Transport, World};

const TASKS: usize = 64;
const JOBS: &str = "8";

pub fn run(bench: &mut Bench) {
    bench.table(&format!("A fleet of {JOBS} jobs, {TASKS} tasks"));
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(1));
    // An ID ends in the task's size units, which is how long its builder sleeps.
    let sizes: Vec<(&str, u32)> =
        (0..TASKS).map(|_| [("S", 1), ("M", 2), ("L", 4), ("XL", 8)][random.usize(..4)]).collect();
    let id = |task: usize| format!("T{task}-{}", sizes[task].1);
    let task = |task: usize| {
        let after: std::collections::BTreeSet<String> =
            (0..random.usize(..3)).filter(|_| task >= 10).map(|_| id(random.usize(..task))).collect();
        json!({ "id": id(task), "title": "Sleep", "size": sizes[task].0, "start": after })
    };
    let app = world.project(Transport::Daemon, &json!({ "tasks": (0..TASKS).map(task).collect::<Vec<_>>() }));
    let ideal = app.json(&["analyze", "--workers", JOBS])["simulatedMakespan"][JOBS].as_u64().unwrap();
    world.store().script("hooks/post-update", "echo >> pushes");
    let script = r#"[ $GIT_DELIVERY_ROLE = reviewer ] && echo Approved. && exit; sleep ${GIT_DELIVERY_TASK#*-}; echo done > $GIT_DELIVERY_TASK"#;
    let time = time_git(&app, &["delivery", "fleet", "--jobs", JOBS, "--", "sh", "-c", script]);
    bench.row("makespan, against longest path first", 1.15, time, Duration::from_secs(ideal));
    let pushes = world.store().read("pushes").lines().count();
    let cells = bench.judge("pushes a task", pushes as f64 / TASKS as f64, 4.0);
    println!("| pushes a task | {pushes} pushes | {TASKS} tasks | {cells} |");
}
