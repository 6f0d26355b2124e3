//! Timings of the hooks, the hygiene rules and the build slot.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Bench, time_git};
use crate::support::{BINARY, Dir, Outcome, Transport, World, graph};

pub fn run(bench: &mut Bench) {
    bench.table("Hooks and the build slot");
    commit(bench, Transport::Daemon, 500);
    commit(bench, Transport::Daemon, 10_000);
    commit(bench, Transport::Path, 500);
    many_commits(bench);
    many_files(bench);
    hand_over(bench);
}

/// A project with a policy, so that the hooks have one to read.
fn project(world: &World, transport: Transport, tasks: usize) -> Dir {
    let ids: Vec<String> = (0..tasks).map(|n| format!("T.{n}")).collect();
    let repo = world.project(transport, &graph(&ids.iter().map(String::as_str).collect::<Vec<_>>()));
    let rules = json!({"maintainers": ["maintainer@example.com"], "forbiddenPaths": ["state/"], "gitleaks": "off"});
    repo.write_json(".delivery/policy.json", &json!({ "hygiene": rules })).publish("Add the policy");
    repo
}

/// Source text in which `edit` decides a few lines.
fn source(file: usize, lines: usize, edit: usize) -> String {
    let value = |line: usize| if line % 50 == 7 { edit } else { line * 31 };
    (0..lines).map(|line| format!("    let value_{line} = compute(input_{file}, {});\n", value(line))).collect()
}

/// Adds commits to the branch `work`, each a list of paths with their content.
fn import(repo: &Dir, commits: impl Iterator<Item = Vec<(String, String)>>) {
    let mut stream = format!("reset refs/heads/work\nfrom {}\n", repo.rev("HEAD").unwrap());
    for (number, files) in commits.enumerate() {
        let time = 1_900_000_000 + number;
        let _ =
            write!(stream, "commit refs/heads/work\ncommitter M <maintainer@example.com> {time} +0000\ndata 5\nWork\n");
        for (path, content) in files {
            let _ = write!(stream, "M 644 inline {path}\ndata {}\n{content}", content.len());
        }
    }
    let mut git = repo.command("git").args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(stream.as_bytes()).unwrap();
    Outcome::wait(git).code(0);
}

fn commit(bench: &mut Bench, transport: Transport, tasks: usize) {
    let world = World::on_disk();
    let repo = project(&world, transport, tasks);
    let [hooked, plain] = ["hooked", "plain"].map(|name| world.peer(&repo, name));
    hooked.run(&["hooks", "install"]).code(0);
    let commit = |repo: &Dir, round| {
        repo.write("src/lib.rs", source(0, 200, round)).git(&["add", "-A"]);
        time_git(repo, &["commit", "-q", "-m", "Change a few lines"])
    };
    let remote = if transport == Transport::Path { ", remote on disk" } else { "" };
    // By default each commit also starts `git maintenance`, which the tests' settings turn off.
    for (is_on, setting) in [("true", ""), ("false", ", `maintenance.auto` off")] {
        hooked.git(&["config", "--global", "maintenance.auto", is_on]);
        let name = format!("`git commit` with the hooks, {tasks} tasks{remote}{setting}");
        bench.compare(&name, 3.0, 101, |round| commit(&hooked, round), |round| commit(&plain, round));
    }
}

fn many_commits(bench: &mut Bench) {
    let world = World::on_disk();
    let repo = project(&world, Transport::Path, 1);
    let file = |file: usize, edit| (format!("src/part{}/file{file}.rs", file % 20), source(file, 200, edit));
    import(&repo, (0..1000).map(|n| (0..3).map(|k| file((n * 7 + k * 101) % 400, n)).collect()));
    assert_eq!(repo.json(&["hygiene", "main..work"])["commits"], 1000);
    let ours = |_| time_git(&repo, &["delivery", "hygiene", "main..work"]);
    bench.compare("`hygiene` of 1,000 commits, to `git log -p`", 2.0, 7, ours, |_| {
        time_git(&repo, &["log", "-p", "main..work"])
    });
}

fn many_files(bench: &mut Bench) {
    let world = World::on_disk();
    let repo = project(&world, Transport::Path, 1);
    let path = |n: usize| format!("src/a{}/b{}/file{n}.rs", n % 40, n / 40 % 50);
    import(&repo, [(0..100_000).map(|n| (path(n), source(n, 1, 0))).collect()].into_iter());
    repo.git(&["read-tree", "work"]);
    repo.git(&["symbolic-ref", "HEAD", "refs/heads/work"]);
    repo.write(&path(1), source(1, 200, 1)).git(&["add", &path(1)]);
    // As `git commit` does before it calls the hook.
    repo.git(&["write-tree"]);
    let diff = |_| time_git(&repo, &["diff", "--cached"]);
    let in_hook = repo.with_env("GIT_AUTHOR_NAME", "M").with_env("GIT_AUTHOR_EMAIL", "maintainer@example.com");
    let hook = |_| time_git(&in_hook, &["delivery", "hooks", "run", "pre-commit"]);
    bench.compare("`pre-commit` among 100,000 files, to `git diff --cached`", 2.0, 21, hook, diff);
}

/// From the moment one build is told to end, to the first output of the one that was waiting.
fn hand_over(bench: &mut Bench) {
    let world = World::on_disk();
    let dir = world.folder("anywhere");
    let start = || {
        let mut child = dir.command(BINARY).args(["build-slot", "run", "cat"]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(b"started\n").unwrap();
        child
    };
    let ours = |round: usize| {
        let mut holder = start();
        read_line(holder.stdout.as_mut());
        let mut waiter = start();
        read_line(waiter.stderr.as_mut());
        // Out of step with the waiter's polling.
        std::thread::sleep(Duration::from_micros(10_000 + 700 * round as u64));
        let began = Instant::now();
        drop(holder.stdin.take());
        read_line(waiter.stdout.as_mut());
        let time = began.elapsed();
        for child in [holder, waiter] {
            Outcome::wait(child).code(0);
        }
        time
    };
    bench.compare("Build slot hand-over, to `git --version`", 20.0, 31, ours, |_| time_git(&dir, &["--version"]));
}

fn read_line(pipe: Option<impl std::io::Read>) {
    assert!(BufReader::new(pipe.unwrap()).read_line(&mut String::new()).unwrap() > 0);
}
