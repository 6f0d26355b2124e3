//! `start`, `submit` and `merge`, beside the plain git commands for the same work.

use std::time::Duration;

use serde_json::json;

use crate::harness::{Bench, time_git};
use crate::support::{Dir, Transport, World, graph};

const ROUNDS: usize = 11;

pub fn run(bench: &mut Bench) {
    for files in [20, 20_000] {
        bench.table(&format!("A task from start to merge, {files} files"));
        let world = World::on_disk();
        let ids: Vec<String> = (0..ROUNDS).map(|round| format!("t{round}")).collect();
        let app = world.project(Transport::Daemon, &graph(&ids.iter().map(String::as_str).collect::<Vec<_>>()));
        for file in 0..files {
            app.write(&format!("src/{}/{file}.txt", file % 150), format!("File {file}\n"));
        }
        app.write_json(".delivery/policy.json", &json!({})).publish("Add the files");
        app.git(&["gc", "-q"]);
        world.store().git(&["gc", "-q"]);
        app.run(&["init", "--no-hooks"]).code(0);
        app.run(&["ready"]).code(0);
        // Plain git gets a remote of its own with the same history, so that neither side fetches the other's commits.
        let url = world.bare("plain", Transport::Daemon);
        app.git(&["push", "-q", &url, "main"]);
        let plain = world.folder("plain");
        plain.git(&["clone", "-q", "--template=", &url, "."]);
        steps(bench, &app, &plain, &ids);
    }
}

fn steps(bench: &mut Bench, app: &Dir, plain: &Dir, ids: &[String]) {
    let (ours, theirs) = (
        |round: usize| app.cd(format!("../app.worktrees/{}", ids[round])),
        |round: usize| plain.cd(format!("../plain-{}", ids[round])),
    );
    // A refspec that appends a small commit, made beforehand, to `branch`.
    let record = |branch: &str| {
        let parent = plain.rev(&format!("refs/remotes/origin/{branch}"));
        let file = plain.cd("..").write("claim.json", format!("{branch} {parent:?}")).path.join("claim.json");
        let blob = plain.git(&["hash-object", "-w", file.to_str().unwrap()]);
        let index = plain.with_env("GIT_INDEX_FILE", file.with_extension("index").to_str().unwrap());
        index.git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},claim.json")]);
        let tree = index.git(&["write-tree"]);
        let parent: Vec<&str> = parent.iter().flat_map(|parent| ["-p", parent.as_str()]).collect();
        format!("{}:refs/heads/{branch}", plain.git(&[&["commit-tree", "-m", "Record", &tree], &parent[..]].concat()))
    };
    let all = |dir: &Dir, commands: &[&[&str]]| commands.iter().map(|command| time_git(dir, command)).sum::<Duration>();
    let branch = |round: usize| format!("task/{}", ids[round]);
    let claim = |round: usize| record(&format!("claims/{}", ids[round]));

    bench.compare(
        "`start`",
        1.5,
        ROUNDS,
        |round| time_git(app, &["delivery", "start", &ids[round], "--worker", "alice"]),
        |round| {
            let path = theirs(round).path;
            let add =
                ["worktree", "add", "-q", "--no-track", "-b", &branch(round), path.to_str().unwrap(), "origin/main"];
            all(plain, &[&["fetch", "-q", "origin", "main"], &["push", "-q", "origin", &claim(round)], &add])
        },
    );
    for round in 0..ROUNDS {
        for worktree in [ours(round), theirs(round)] {
            worktree.write(&format!("src/{round}/new.txt"), "work\n").commit("Do the work");
        }
    }
    bench.compare(
        "`submit`",
        1.5,
        ROUNDS,
        |round| time_git(&ours(round), &["delivery", "submit"]),
        |round| {
            all(
                &theirs(round),
                &[&["status", "--porcelain"], &["push", "-q", "--atomic", "origin", &branch(round), &claim(round)]],
            )
        },
    );
    ids.iter().for_each(|id| drop(app.json(&["review", id, "--approve"])));
    bench.compare(
        "`merge`, with retiring",
        1.5,
        ROUNDS,
        |round| time_git(app, &["delivery", "merge", &ids[round]]),
        |round| {
            let (branch, path) = (branch(round), theirs(round).path);
            let merging = all(
                plain,
                &[&["fetch", "-q", "origin", "main", &branch], &["merge", "-q", "--no-ff", "--no-edit", &branch]],
            );
            plain.write(&format!("ledger/tasks/{}.md", ids[round]), "complete\n");
            let push = [
                "push",
                "-q",
                "--atomic",
                "origin",
                "main",
                &claim(round),
                &record("delivery/journal"),
                &format!(":{branch}"),
            ];
            let landing = all(plain, &[&["add", "ledger"], &["commit", "-qm", "Record it"], &push]);
            let retirement = record("delivery/journal");
            merging
                + landing
                + all(
                    plain,
                    &[
                        &["worktree", "remove", path.to_str().unwrap()],
                        &["branch", "-qD", &branch],
                        &["push", "-q", "origin", &retirement],
                    ],
                )
        },
    );
}
