//! Fleets of sleeping agents with a slow `verify`, beside an ideal schedule.

use std::time::Duration;

use serde_json::json;

use crate::harness::{Bench, time_git};
use crate::support::{Transport, World};

const VERIFY_SECONDS: f64 = 1.5;

/// A task's ID ends in the seconds that its builder sleeps. One that starts with `BAD` fails `verify` until a fixer has
/// slept as long again. One that starts with `HOT` adds a line to a file that they all share.
const AGENT: &str = r#"
echo >> $HOME/runs; task=$GIT_DELIVERY_TASK
[ $GIT_DELIVERY_ROLE = reviewer ] && echo Approved. && exit
sleep ${task#*-}
case $GIT_DELIVERY_ROLE:$task in
  builder:BAD*) touch $task $task.broken ;;
  fixer:BAD*) rm -f $task.broken ;;
  builder:HOT*) echo $task >> README.md ;;
  fixer:HOT*) sed -i '/^[<=>]\{7\}/d' README.md ;;
  *) touch $task ;;
esac"#;

#[derive(Clone)]
struct Task {
    kind: &'static str,
    seconds: u32,
    /// The places of earlier tasks in the plan.
    after: Vec<usize>,
}

struct Measured {
    time: Duration,
    pushes: usize,
    agent_runs: usize,
}

fn independent(kind: &'static str, count: usize, seconds: u32) -> Vec<Task> {
    vec![Task { kind, seconds, after: Vec::new() }; count]
}

fn run_fleet(tasks: &[Task], jobs: usize, build_slots: usize, flags: &[&str]) -> Measured {
    let id = |place: usize| format!("{}{place}-{}", tasks[place].kind, tasks[place].seconds);
    let row = |(place, task): (usize, &Task)| {
        let size = ["S", "M", "L", "XL"][task.seconds.clamp(1, 8).ilog2() as usize];
        let after: Vec<String> = task.after.iter().map(|&earlier| id(earlier)).collect();
        json!({ "id": id(place), "title": "Sleep", "size": size, "start": after })
    };
    let world = World::on_disk();
    let app =
        world.project(Transport::Daemon, &json!({ "tasks": tasks.iter().enumerate().map(row).collect::<Vec<_>>() }));
    let verify = format!("sleep {VERIFY_SECONDS}; ! ls *.broken");
    app.write_json(".delivery/policy.json", &json!({ "verify": verify })).publish("Check merges");
    world.store().script("hooks/post-update", "echo >> pushes");
    app.git(&["config", "delivery.buildSlots", &build_slots.to_string()]);
    let jobs = jobs.to_string();
    let time = time_git(&app, &[&["delivery", "fleet", "--jobs", &jobs], flags, &["--", "sh", "-c", AGENT]].concat());
    Measured {
        time,
        pushes: world.store().read("pushes").lines().count(),
        agent_runs: world.folder("home").read("runs").lines().count(),
    }
}

/// No schedule is shorter than all the agents' work shared out and one `verify`, nor than the longest chain of tasks
/// with a `verify` after each build and each fix.
fn ideal(tasks: &[Task], jobs: usize) -> Duration {
    let rounds = |task: &Task| if task.kind == "BAD" { 2.0 } else { 1.0 };
    let work: f64 = tasks.iter().map(|task| rounds(task) * f64::from(task.seconds)).sum();
    let mut ends: Vec<f64> = Vec::new();
    for task in tasks {
        let start = task.after.iter().map(|&earlier| ends[earlier]).fold(0.0, f64::max);
        ends.push(start + rounds(task) * (f64::from(task.seconds) + VERIFY_SECONDS));
    }
    Duration::from_secs_f64(ends.into_iter().fold(work / jobs as f64 + VERIFY_SECONDS, f64::max))
}

fn per_task(bench: &mut Bench, name: &str, count: usize, tasks: &[Task], target: f64) {
    let cells = bench.judge(name, count as f64 / tasks.len() as f64, target);
    println!("| {name} | {count} | {} tasks | {cells} |", tasks.len());
}

pub fn run(bench: &mut Bench) {
    bench.table(&format!("A fleet with a `verify` of {VERIFY_SECONDS} s"));
    let tasks = independent("T", 24, 3);
    let measured = run_fleet(&tasks, 8, 1, &[]);
    bench.row("24 tasks of 3 s, 8 jobs", 1.3, measured.time, ideal(&tasks, 8));
    per_task(bench, "pushes a task", measured.pushes, &tasks, 1.5);
    per_task(
        bench,
        "pushes a task, with `--push-rate 30`",
        run_fleet(&tasks, 8, 1, &["--push-rate", "30"]).pushes,
        &tasks,
        1.0,
    );
    let tasks = independent("HOT", 14, 0);
    per_task(bench, "agent runs a task, all in one file", run_fleet(&tasks, 4, 1, &[]).agent_runs, &tasks, 4.0);
}

/// What it takes just to verify each build and each fix once, in turn, as a fleet with no trains must.
fn one_at_a_time(tasks: &[Task]) -> f64 {
    (tasks.len() + tasks.iter().filter(|task| task.kind == "BAD").count()) as f64 * VERIFY_SECONDS
}

/// Other shapes of plan. They have no targets.
pub fn survey(bench: &mut Bench) {
    let columns = ["Plan", "Time", "Over the ideal", "Over one at a time", "Pushes a task", "Agent runs a task"];
    bench.table_of("Fleets of other shapes", &columns);
    let mut random = fastrand::Rng::with_seed(1);
    let uneven = (0..40).map(|_| Task { kind: "T", seconds: 1 << random.u32(..4), after: Vec::new() }).collect();
    let deep =
        (0..32usize).map(|place| Task { kind: "T", seconds: 2, after: place.checked_sub(4).into_iter().collect() });
    let mut with_bad = |percent: usize| {
        let mut tasks = independent("T", 40, 3);
        tasks[..40 * percent / 100].iter_mut().for_each(|task| task.kind = "BAD");
        random.shuffle(&mut tasks);
        tasks
    };
    let (some_bad, many_bad) = (with_bad(10), with_bad(40));
    let shapes: [(&str, Vec<Task>, usize, usize); 7] = [
        ("40 tasks of 1 to 8 s, 8 jobs", uneven, 8, 1),
        ("4 chains of 8 tasks, 8 jobs", deep.collect(), 8, 1),
        ("40 tasks, 10% bad, 8 jobs", some_bad.clone(), 8, 1),
        ("the same with four build slots", some_bad, 8, 4),
        ("40 tasks, 40% bad, 8 jobs", many_bad.clone(), 8, 1),
        ("the same with four build slots", many_bad, 8, 4),
        ("128 tasks of 8 s, 64 jobs", independent("T", 128, 8), 64, 1),
    ];
    for (name, tasks, jobs, build_slots) in shapes {
        let Measured { time, pushes, agent_runs } = run_fleet(&tasks, jobs, build_slots, &[]);
        let time = time.as_secs_f64();
        let (over_ideal, over_serial) = (time / ideal(&tasks, jobs).as_secs_f64(), time / one_at_a_time(&tasks));
        let [pushes, agent_runs] = [pushes, agent_runs].map(|count| count as f64 / tasks.len() as f64);
        println!("| {name} | {time:.1} s | {over_ideal:.2} | {over_serial:.2} | {pushes:.2} | {agent_runs:.2} |");
    }
}
