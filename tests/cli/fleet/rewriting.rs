//! People rewrite their branches while a run is open, and between runs.

use super::*;

/// A asks a question at first, with some work done.
const ASKS: &str = "if [ $T = A ] && [ $N = 1 ]; then touch part; echo 'Which colour?'; else echo $T > $T.txt; fi";

#[test]
fn a_branch_that_is_being_rebased_does_not_move() {
    for backend in ["--merge", "--apply"] {
        let world = World::new();
        let app = world.repo("app");
        app.git(&["switch", "-qc", "theirs"]);
        app.write("README.md", "Theirs\n").commit("Theirs");
        app.git(&["switch", "-q", "main"]);
        app.write("README.md", "Mine\n").commit("Mine");
        app.run(&["fleet", "--do", "Write it", "--", &agent(&world, "touch work", APPROVE)]).code(0);
        app.try_git(&["rebase", backend, "theirs"]).code(1);
        app.run(&["run", "promote"]).code(2).says("being rebased");
        app.git(&["rebase", "--abort"]);
        app.run(&["run", "promote"]).code(0);
        assert!(app.exists("work"), "{backend}");
    }
}

#[test]
fn a_commit_that_was_dropped_after_a_promotion_does_not_come_back_with_a_parked_task() {
    for is_same_clone in [true, false] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A", "B"]);
        let clean = app.rev("HEAD").unwrap();
        app.write("dump.csv", "Private\n").publish("Oops");
        let agent = agent(&world, ASKS, APPROVE);
        fleet(&app, &[], &agent).code(2);
        app.json(&["run", "promote", "r"]);
        app.git(&["pull", "-q", "origin", "main"]);
        app.git(&["rebase", "-q", "--onto", &clean, ":/^Oops"]);
        app.git(&["push", "-qf", "origin", "main"]);

        let app = if is_same_clone { app } else { world.peer(&app, "other") };
        app.json(&["answer", "A", "Blue"]);
        app.run(&["fleet", "--run", "next", "--", &agent]).code(0).says("which main no longer has");
        app.json(&["run", "promote", "next"]);
        let files = world.store().git(&["ls-tree", "--name-only", "main", "A.txt", "B.txt", "dump.csv", "part"]);
        assert_eq!(files, "A.txt\nB.txt\npart");
    }
}

#[test]
fn the_report_for_a_pull_request_tells_of_the_dropped_commits_that_it_would_bring_back() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    app.write("dump.csv", "Private\n").publish("Oops");
    fleet(&app, &[], &agent(&world, WORK, APPROVE)).code(0);
    app.git(&["push", "-qf", "origin", "HEAD^:main"]);
    app.run(&["run", "promote", "r", "--dry-run"]).code(0).never_says("Oops");
    app.run(&["run", "promote", "r", "--dry-run", "--pr"]).code(0).says("Oops");
}

#[test]
fn an_approved_branch_with_a_dropped_commit_merges_only_once_it_is_rebased() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let clean = app.rev("HEAD").unwrap();
    let worktree = app.cd(app.json(&["start", "A", "--worker", "alice"])["worktree"].as_str().unwrap());
    app.write("dump.csv", "Private\n").publish("Oops");
    worktree.json(&["sync"]);
    worktree.write("work", "").commit("Work");
    let submit_and_approve = || {
        worktree.json(&["submit"]);
        app.json(&["review", "A", "--approve", "--worker", "bob"]);
    };
    app.git(&["reset", "-q", "--hard", &clean]);
    app.git(&["push", "-qf", "origin", "main"]);
    submit_and_approve();
    app.run(&["merge", "A"]).code(2).says("which main no longer has");

    worktree.git(&["rebase", "-q", "--onto", &clean, "HEAD^"]);
    submit_and_approve();
    app.json(&["merge", "A"]);
    assert_eq!(world.store().git(&["ls-tree", "--name-only", "main", "dump.csv", "work"]), "work");
}

#[test]
fn a_branch_keeps_all_its_work_when_its_base_is_reworded() {
    for conflicts_later in [false, true] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let start = || app.cd(app.json(&["start", "A", "--worker", "alice"])["worktree"].as_str().unwrap());
        let worktree = start();
        worktree.write("README.md", "Mine\n").commit("Describe it");
        app.write("README.md", "Theirs\n").publish("Tpyo");
        worktree.run(&["sync"]).says("conflict");
        worktree.write("README.md", "Both\n").commit("Resolve");
        worktree.git(&["switch", "-qc", "side"]);
        worktree.write("side", "").commit("Help");
        worktree.git(&["switch", "-q", "task/a"]);
        worktree.git(&["merge", "-q", "--no-ff", "--no-edit", "side"]);
        worktree.json(&["release", "--note", "Later"]);

        app.git(&["commit", "-q", "--amend", "-m", "Typo"]);
        app.git(&["push", "-qf", "origin", "main"]);
        if conflicts_later {
            app.write("README.md", "Theirs again\n").publish("Go on");
        }
        let next = start();
        assert_eq!((next.read("README.md").as_str(), next.exists("side")), ("Both\n", true), "{conflicts_later}");
        assert!(!next.git(&["log", "--format=%s"]).contains("Tpyo"));
    }
}

#[test]
fn a_run_whose_branch_was_amended_says_so() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write("file", "").commit("Tpyo");
    let agent = agent(&world, ASKS, APPROVE);
    fleet(&app, &[], &agent).code(2);
    app.git(&["commit", "-q", "--amend", "-m", "Typo"]);
    app.json(&["answer", "A", "Blue"]);
    fleet(&app, &[], &agent).code(2).says("has been rewritten since").never_says("stale base");
}

#[test]
fn a_fleet_does_not_sync_a_default_branch_that_is_rewritten_while_it_runs() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    app.write("private.txt", "").commit("By mistake");
    let drop_it = format!("git -C {} reset -q --hard HEAD~", app.path.display());
    let drop_it = format!("if mkdir $HOME/once; then {drop_it}; fi; {WORK}");
    fleet(&app, &["--jobs", "1"], &agent(&world, &drop_it, APPROVE)).code(2).says("`git delivery run promote`");
    app.json(&["run", "promote"]);
    fleet(&app, &[], &agent(&world, "echo more >> $T.txt", APPROVE)).code(0);
    app.json(&["run", "promote"]);
    assert_eq!(["A.txt", "B.txt", "private.txt"].map(|path| app.exists(path)), [true, true, false]);
}
