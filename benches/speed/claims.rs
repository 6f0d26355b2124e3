//! Timings of reading and of claims.

use std::time::Duration;

use crate::fixture::{self, Fixture, SIZES};
use crate::harness::{Bench, time_git};
use crate::support::{Dir, Transport};

const ROUNDS: usize = 21;
/// Reads are short, so they need more rounds for a steady median.
pub const READ_ROUNDS: usize = 101;
pub const READS: [&str; 5] = ["ready", "next --worker newcomer", "show T.00242", "status", "status --json"];

pub fn run(bench: &mut Bench) {
    for size in SIZES {
        bench.table(&format!("Claims, {size}"));
        let fixture = Fixture::new(size, Transport::Daemon);
        for line in READS {
            bench.compare(
                &format!("`{line}`"),
                None,
                READ_ROUNDS,
                |_| read(&fixture.app, line),
                |_| list(&fixture.app),
            );
        }
        writes(bench, &fixture, None);
        catching_up(bench, &fixture);
        cold(bench, &fixture);
        embedded(bench, &Fixture::new(size, Transport::Embedded));
        let app = fixture.app.worker("bench");
        for args in [&["ready", "--json"][..], &["status", "--json"], &["claim", &fixture.free_task()]] {
            bench.memory(&app, args, 100);
        }
        bench.memory(&fixture.app, &["add", "One more task"], 100);
        fixture.app.write("../export.jsonl", fixture.app.run(&["export"]).code(0).stdout);
        bench.memory(&fixture.app, &["import", "../export.jsonl"], 100);
    }
}

pub fn list(dir: &Dir) -> Duration {
    time_git(dir, &["ls-remote", "--heads", "origin"])
}

fn delivery(dir: &Dir, args: &[&str]) -> Duration {
    time_git(dir, &[&["delivery"], args].concat())
}

/// Pushes one new commit of one small file, on top of the last that `branch` got from here.
pub fn push_one(dir: &Dir, branch: &str) -> Duration {
    let (local, index) = (format!("refs/baseline/{branch}"), dir.path.join(".git/baseline-index"));
    let scratch = dir.with_env("GIT_INDEX_FILE", index.to_str().unwrap());
    dir.write(".git/baseline-file", git_delivery::exec::nonce());
    let blob = dir.git(&["hash-object", "-w", ".git/baseline-file"]);
    scratch.git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},file")]);
    let (tree, parent) = (scratch.git(&["write-tree"]), dir.rev(&local));
    let mut commit = vec!["commit-tree", "-m", "One commit", &tree];
    commit.extend(parent.iter().flat_map(|parent| ["-p", parent]));
    dir.git(&["update-ref", &local, &dir.git(&commit)]);
    time_git(dir, &["push", "-q", "origin", &format!("{local}:refs/heads/{branch}")])
}

/// Times one of [`READS`].
pub fn read(dir: &Dir, line: &str) -> Duration {
    delivery(dir, &line.split(' ').collect::<Vec<_>>())
}

pub fn writes(bench: &mut Bench, fixture: &Fixture, target: Option<f64>) {
    let app = &fixture.app.worker("bench");
    let tasks: Vec<String> = (0..ROUNDS).map(|_| fixture.free_task()).collect();
    let claim = |round: usize| delivery(app, &["claim", &tasks[round]]);
    bench.compare("`claim`", target, ROUNDS, claim, |_| list(app) + push_one(app, "pushed"));
    for (command, flags) in [("update", &["--done", "a step"][..]), ("renew", &[]), ("release", &["--note", "paused"])]
    {
        let ours = |round: usize| delivery(app, &[&[command, &tasks[round], "--epoch", "1"], flags].concat());
        bench.compare(&format!("`{command}`"), target, ROUNDS, ours, |_| push_one(app, "pushed"));
    }
}

fn catching_up(bench: &mut Bench, fixture: &Fixture) {
    let (app, other) = (&fixture.app, &fixture.peer("other").worker("other"));
    // Each fetch is of a commit that `app` has not seen, and must not bring the next one that `ready` is timed on.
    let fetch_one = |_| {
        push_one(other, "fetched");
        list(app) + time_git(app, &["fetch", "-q", "origin", "fetched"])
    };
    let held = fixture.free_task();
    other.run(&["claim", &held]).code(0);
    let after_a_write = |_| {
        other.run(&["renew", &held, "--epoch", "1"]).code(0);
        delivery(app, &["ready"])
    };
    bench.compare("`ready` after another worker's write", None, ROUNDS, after_a_write, fetch_one);
    let after_a_ledger_file = |_| {
        let (path, text) = fixture::ledger_file(&fixture.free_task());
        other.write(&path, text).publish("Record a task");
        delivery(app, &["ready"])
    };
    // The same commit for both sides, fetched into another clone.
    let plain = &fixture.peer("plain");
    let fetch_main = |_| list(plain) + time_git(plain, &["fetch", "-q", "origin", "main"]);
    bench.compare("`ready` after a new ledger file", None, ROUNDS, after_a_ledger_file, fetch_main);
}

/// Both sides start in a clone that has the default branch and no record.
fn cold(bench: &mut Bench, fixture: &Fixture) {
    let url = fixture.app.remote_url().unwrap();
    let clone = |name: String| {
        let clone = fixture.world.folder(&name);
        clone.git(&["clone", "-q", "--template=", "--single-branch", "--no-checkout", &url, "."]);
        clone
    };
    let into_a_namespace = |round| {
        let clone = clone(format!("namespace-{round}"));
        let delete = "!git for-each-ref --format='delete %(refname)' refs/scratch | git update-ref --stdin";
        time_git(&clone, &["fetch", "-q", "origin", "refs/heads/claims/*:refs/scratch/*"])
            + time_git(&clone, &["-c", &format!("alias.delete={delete}"), "delete"])
    };
    let ours = |round| delivery(&clone(format!("cold-{round}")), &["ready"]);
    bench.compare("`ready`, cold cache", None, 5, ours, into_a_namespace);
}

fn embedded(bench: &mut Bench, fixture: &Fixture) {
    let app = &fixture.app.worker("bench");
    let list = |_| time_git(app, &["for-each-ref", "--format=%(objectname) %(refname)"]);
    bench.compare("`ready`, embedded", None, READ_ROUNDS, |_| delivery(app, &["ready"]), list);
    bench.compare("`claim`, embedded", None, ROUNDS, |_| delivery(app, &["claim", &fixture.free_task()]), list);
}
