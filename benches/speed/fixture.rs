//! Projects in mid-flight, new and aged, at the sizes that the targets name.

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::process::Stdio;

use git_delivery::base::{Span, Timestamp, fingerprint};
use serde_json::{Value, json};

use crate::support::{Dir, Outcome, Transport, World};

/// A number of tasks. Half as many have records, and the first 30% are in the ledger.
#[derive(Clone, Copy)]
pub struct Size(pub usize);

pub const SIZES: [Size; 2] = [Size(500), Size(10_000)];

impl Size {
    pub fn records(self) -> usize {
        self.0 / 2
    }

    pub fn finished(self) -> usize {
        self.0 * 3 / 10
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tasks, {} records", self.0, self.records())
    }
}

/// How many of the first tasks are in the ledger, have a record, and have that record in the archive.
struct Past {
    finished: usize,
    records: usize,
    archived: usize,
}

pub struct Fixture {
    pub world: World,
    /// A checkout after `init`, with a warm cache.
    pub app: Dir,
    size: Size,
    handed_out: std::cell::Cell<usize>,
}

impl Fixture {
    pub fn new(size: Size, transport: Transport) -> Self {
        Self::with_past(size, transport, &Past { finished: size.finished(), records: size.records(), archived: 0 })
    }

    /// Like [`Fixture::new`], with the records of the finished tasks in the archive.
    pub fn archived(size: Size, transport: Transport) -> Self {
        let finished = size.finished();
        Self::with_past(size, transport, &Past { finished, records: size.records(), archived: finished })
    }

    /// A project in which nothing has been claimed yet.
    pub fn untouched(size: Size, transport: Transport) -> Self {
        Self::with_past(size, transport, &Past { finished: 0, records: 0, archived: 0 })
    }

    /// A project in which half of the tasks are merged and archived.
    pub fn aged(size: Size, transport: Transport) -> Self {
        let half = size.records();
        let fixture = Self::with_past(size, transport, &Past { finished: half, records: half, archived: half });
        assert_eq!(fixture.app.json(&["show", &id(half - 1)])["record"]["state"], "complete");
        fixture
    }

    fn with_past(size: Size, transport: Transport, past: &Past) -> Self {
        let world = World::on_disk();
        let url = (transport != Transport::Embedded).then(|| world.bare("origin", transport));
        let (app, store) = (world.folder("app"), world.store());
        if url.is_none() {
            app.git(&["init", "-q", "--template="]);
        }
        let mut import = store.command("git").args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
        import.stdin.take().unwrap().write_all(history(size, past).as_bytes()).unwrap();
        Outcome::wait(import).code(0);
        store.git(&["pack-refs", "--all"]);
        let fixture = Self { world, app, size, handed_out: 0.into() };
        match url {
            Some(url) => clone_into(&url, &fixture.app),
            None => {
                fixture.app.git(&["reset", "-q", "--hard"]);
                warm(&fixture.app);
            }
        }
        fixture
    }

    /// Another worker's clone of the remote, set up like [`Fixture::app`].
    pub fn peer(&self, name: &str) -> Dir {
        let peer = self.world.folder(name);
        clone_into(&self.app.remote_url().expect("an embedded store has no clones"), &peer);
        peer
    }

    /// The ID of a ready task with no record, another at each call. There are a quarter as many as tasks.
    pub fn free_task(&self) -> String {
        let index = self.size.records() + 2 * self.handed_out.replace(self.handed_out.get() + 1);
        assert!(index < self.size.0, "the fixture has no ready task left");
        id(index)
    }
}

fn clone_into(url: &str, dir: &Dir) {
    dir.git(&["init", "-q", "--template="]);
    dir.git(&["remote", "add", "origin", url]);
    dir.git(&["fetch", "-q", "origin", "main"]);
    dir.git(&["checkout", "-q", "main"]);
    warm(dir);
}

/// Leaves the hooks out, so that they cost the baselines nothing.
fn warm(dir: &Dir) {
    dir.run(&["init", "--no-hooks"]).code(0);
    // `init` has named the store in the policy, an edit that a worker's clone would not have.
    dir.git(&["checkout", "-q", "--", ".delivery"]);
    dir.run(&["ready"]).code(0);
}

pub fn id(index: usize) -> String {
    format!("T.{index:05}")
}

fn key(index: usize) -> String {
    format!("t-{index:05}")
}

/// The path and text of a ledger file that completes `id`.
pub fn ledger_file(id: &str) -> (String, String) {
    let text = format!("---\ntask: {id}\nstatus: complete\nrecorded: 2026-10-01\n---\nMerged after review.\n");
    (format!("ledger/tasks/{}.md", git_delivery::model::plan::Key::of(id)), text)
}

/// Sentences that compress about as well as English does.
fn prose(random: &mut fastrand::Rng, bytes: usize) -> String {
    let mut text = String::with_capacity(bytes + 12);
    while text.len() < bytes {
        let mut word = fastrand::Rng::with_seed(random.u64(..50) * random.u64(..50));
        text.extend((0..word.usize(2..10)).map(|_| word.lowercase()).chain([' ']));
    }
    text
}

/// Tasks with records wait only for finished ones. Of the rest, every other one also waits for an open task.
fn task(size: Size, finished: usize, index: usize, random: &mut fastrand::Rng) -> Value {
    let mut after: Vec<usize> = (0..index.min(2).min(finished)).map(|_| random.usize(..index.min(finished))).collect();
    after.extend((index > size.records() && (index - size.records()) % 2 == 1).then(|| random.usize(finished..index)));
    after.dedup();
    json!({
        "id": id(index),
        "title": prose(random, 50).trim_end(),
        "lane": if index % 10 == 9 { "escalated" } else { "normal" },
        "size": random.choice(["S", "M", "L", "XL"]),
        "priority": random.u8(..5),
        "outcome": prose(random, 1000),
        "validation": prose(random, 600),
        "evidence": prose(random, 300),
        "start": after.into_iter().map(|other| json!({"type": "artifact", "task": id(other)})).collect::<Vec<_>>(),
        "writes": [format!("App:src/part{index}/**")],
    })
}

/// Of the unfinished records, one in ten is released and one in ten has expired.
fn record(finished: usize, index: usize, now: Timestamp, random: &mut fastrand::Rng) -> Value {
    let (state, until) = match index % 10 {
        _ if index < finished => ("complete", None),
        0 => ("released", None),
        1 => ("claimed", Some(now + Span::hours(-12.0))),
        _ => ("claimed", Some(now + Span::hours(12.0))),
    };
    let claimed = now + Span::hours(-36.0);
    json!({
        "schema": 1, "kind": "task", "id": id(index), "claimant": format!("worker-{}", index % 40), "epoch": 1,
        "state": state, "claimedAt": claimed, "updatedAt": claimed, "leaseUntil": until,
        "handoff": {
            "repository": "App", "branch": format!("task/{}", key(index)), "worktree": null, "host": "build-3",
            "prs": [], "head": null, "reviewed": null, "merges": [],
            "done": [prose(random, 40)], "next": [prose(random, 40)], "validation": [], "blocker": null,
            "note": prose(random, 60),
        },
    })
}

/// The path and text of a task's file in the archive, with the three versions of a claim, a submission and a merge.
fn archive_file(index: usize, record: &Value) -> (String, String) {
    let key = key(index);
    let version = |number: usize| {
        json!({
            "commit": format!("{:040x}", index * 3 + number + 1), "at": record["updatedAt"],
            "author": "Maintainer <maintainer@example.com>", "message": format!("A change to {key}"), "record": record,
        })
    };
    let file = json!({"schema": 1, "ref": format!("claims/{key}"), "history": ([2, 1, 0].map(version))});
    (format!("claims/{}/{key}.json", &fingerprint(&key)[..2]), format!("{file:#}"))
}

/// The input of `git fast-import`.
fn history(size: Size, past: &Past) -> String {
    let finished = past.finished;
    let (mut stream, random, now) = (String::new(), &mut fastrand::Rng::with_seed(1), git_delivery::exec::now());
    let mut commit = |branch: &str, files: Vec<(String, String)>| {
        let committer = format!("committer Maintainer <maintainer@example.com> {} +0000", now.0 - 3600);
        writeln!(stream, "commit refs/heads/{branch}\n{committer}\ndata {}\n{branch}", branch.len()).unwrap();
        for (path, text) in files {
            writeln!(stream, "M 100644 inline {path}\ndata {}\n{text}", text.len()).unwrap();
        }
    };
    let graph = json!({
        "schemaVersion": 1,
        "repositories": [{"id": "App"}],
        "lanes": [{"id": "normal"}, {"id": "escalated"}],
        "sharedResources": [{"id": "RES-staging"}],
        "tasks": (0..size.0).map(|index| task(size, finished, index, random)).collect::<Vec<_>>(),
    });
    let plan = [
        (".delivery/graph.json".to_owned(), format!("{graph:#}\n")),
        (".delivery/policy.json".to_owned(), "{\"schemaVersion\": 1}\n".to_owned()),
    ];
    commit("main", (0..finished).map(|index| ledger_file(&id(index))).chain(plan).collect());
    if past.archived > 0 {
        let files = (0..past.archived).map(|index| archive_file(index, &record(finished, index, now, random)));
        commit("delivery/archive", files.collect());
    }
    for index in past.archived..past.records {
        let file = ("claim.json".to_owned(), format!("{:#}\n", record(finished, index, now, random)));
        commit(&format!("claims/{}", key(index)), vec![file]);
    }
    stream
}
