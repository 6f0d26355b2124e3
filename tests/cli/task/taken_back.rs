//! What people take out of the default branch never comes back unasked, and never takes a run's work with it.

use super::*;

const BASE: &str = "integration/r";

fn land_in_run(app: &Dir, id: &str, files: &[(&str, &str)]) {
    let worktree = start(app, &[id, "--worker", "alice", "--run", "r"]);
    files.iter().for_each(|(path, content)| _ = worktree.write(path, content));
    worktree.commit("Do the work");
    worktree.json(&["submit"]);
    approve(app, id);
    app.json(&["merge", id]);
}

/// The files of `main`, apart from the plan's.
fn code(app: &Dir) -> String {
    let files = app.git(&["ls-tree", "--name-only", "main"]);
    files.lines().filter(|name| ![".delivery", "ledger"].contains(name)).collect::<Vec<_>>().join(" ")
}

fn content(app: &Dir, path: &str) -> String {
    app.git(&["show", &format!("main:{path}")])
}

/// The run `r` has merged A, and a person has squashed that into `main` and then taken part of it out.
fn squashed_and_cleaned(world: &World) -> Dir {
    let app = plain(world, Transport::Embedded, &["A", "B"]);
    app.write("config", "1\n2\n3\n4\n5\n6\n").commit("Configure");
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("a.txt", "a"), ("debug.txt", "x"), ("config", "1\n2\n3\n4\n5\n6\nDEBUG\n")]);
    app.write("config", "one\n2\n3\n4\n5\n6\n").commit("Meanwhile");
    app.git(&["merge", "-q", "--squash", BASE]);
    app.commit("The night's work");
    app.git(&["rm", "-q", "debug.txt"]);
    app.write("config", "one\n2\n3\n4\n5\n6\n").commit("Remove the debugging");
    app
}

#[test]
fn a_person_chooses_whether_what_was_removed_after_a_squash_comes_back() {
    for comes_back in [false, true] {
        let world = World::new();
        let app = squashed_and_cleaned(&world);
        land_in_run(&app, "B", &[("b.txt", "b")]);
        app.run(&["run", "promote", "--dry-run"]).code(0).says("main has taken its work out of config, debug.txt");
        app.run(&["run", "promote"]).code(2).says("in config, debug.txt, and has taken that out");
        app.run(&["run", "sync"]).code(2).says("keep it or take it out again");
        if !comes_back {
            world.folder("app.worktrees/_sync.r").git(&["restore", "--source=main", "-SW", "config", "debug.txt"]);
        }
        app.json(&["run", "sync"]);
        app.json(&["run", "promote"]);
        let returned = [app.exists("debug.txt"), content(&app, "config").contains("DEBUG")];
        assert_eq!((app.exists("b.txt"), returned), (true, [comes_back; 2]));
    }
}

#[test]
#[cfg(unix)]
fn a_fleet_leaves_that_choice_to_a_person() {
    let world = World::new();
    let app = squashed_and_cleaned(&world);
    let base = app.rev(BASE);
    app.run(&["fleet", "--run", "r", "--", "touch", "work"]).code(2).says("has taken that out");
    assert_eq!(app.rev(BASE), base);
}

#[test]
fn a_squash_that_has_only_been_built_on_needs_no_choice() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write("list", "1\n2\n3\n4\n").commit("Begin a list");
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("list", "1\n2\n3\n4\n5\n")]);
    app.git(&["merge", "-q", "--squash", BASE]);
    app.commit("The night's work");
    app.write("list", "0\n1\n2\n3\n4\n5\n").commit("Go on");
    app.json(&["run", "promote"]);
    assert_eq!(content(&app, "list"), "0\n1\n2\n3\n4\n5");
}

#[test]
fn the_report_names_the_files_that_a_squash_left_out_and_a_promotion_would_bring() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("a.txt", "a"), ("debug.txt", "x")]);
    app.git(&["merge", "-q", "--squash", BASE]);
    app.git(&["rm", "-qf", "debug.txt"]);
    app.commit("The night's work");
    app.run(&["run", "promote", "--dry-run"]).code(0).says("it brings work of A in debug.txt\n");
}

#[test]
fn a_run_lands_without_the_commit_that_was_amended_under_it() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A", "B"]);
    let key = format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    let mistake = app.write("feature.txt", "mine").write("private.txt", key).commit("Begin the feature");
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("feature.txt", "finished")]);
    app.git(&["rm", "-q", "private.txt"]);
    app.git(&["commit", "-q", "--amend", "--no-edit"]);

    assert_eq!(app.run(&["diff", "--", "--name-only"]).code(0).stdout, "feature.txt\n");
    app.run(&["start", "B", "--run", "r"]).code(2).says("`git delivery run promote`");
    app.run(&["run", "promote", "--dry-run"]).code(0).says("lands as one commit").never_says("--accept");
    app.json(&["run", "promote"]);
    assert_eq!((code(&app), content(&app, "feature.txt")), ("README.md feature.txt".into(), "finished".into()));
    assert!(!app.git(&["rev-list", "main"]).contains(&mistake));
    assert_eq!(app.json(&["show", "A"])["stage"], "done");
}

/// The run `r` has merged A, and has then been synced to a commit with `path`, which `main` has dropped since.
fn synced_to_a_dropped_commit(world: &World, path: &str) -> Dir {
    let app = plain(world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("a.txt", "a")]);
    app.write(path, "a").commit("Try something");
    app.json(&["run", "sync"]);
    app.git(&["reset", "-q", "--hard", "HEAD~"]);
    app
}

#[test]
fn a_commit_that_was_dropped_after_a_sync_stays_out() {
    let world = World::new();
    let app = synced_to_a_dropped_commit(&world, "private.txt");
    app.json(&["run", "promote"]);
    assert_eq!(code(&app), "README.md a.txt");
}

#[test]
fn dropping_a_copy_of_the_runs_work_does_not_drop_the_work() {
    let world = World::new();
    let app = synced_to_a_dropped_commit(&world, "a.txt");
    app.run(&["run", "promote"]).code(2).says("does not have: Try something");
}

#[test]
fn a_resolution_does_not_bring_back_the_commit_that_it_was_made_against() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("a.txt", "a")]);
    app.write("a.txt", "main's").commit("Write it too");
    app.write("private.txt", "").commit("By mistake");
    app.run(&["run", "sync"]).code(2).says("conflict in a.txt");
    app.git(&["reset", "-q", "--hard", "HEAD~"]);
    let resolve = || _ = world.folder("app.worktrees/_sync.r").write("a.txt", "both");
    resolve();
    app.run(&["run", "sync"]).code(2).says("is saved as").says("conflict in a.txt");
    resolve();
    app.json(&["run", "sync"]);
    app.json(&["run", "promote"]);
    assert_eq!((code(&app), content(&app, "a.txt")), ("README.md a.txt".into(), "both".into()));
}

#[test]
fn dropping_a_copy_of_a_task_that_merged_afterwards_does_not_drop_its_work() {
    for method in ["merge", "squash"] {
        let world = World::new();
        let app = project(&world, Transport::Embedded, &["A"], &json!({ "mergeMethod": method }));
        app.json(&["run", "start", "r"]);
        approved(&app.with_env("GIT_DELIVERY_RUN", "r"), "A");
        app.write("A.txt", "work\n").commit("Try it");
        app.json(&["run", "sync"]);
        app.json(&["merge", "A"]);
        app.git(&["reset", "-q", "--hard", "HEAD~"]);
        app.run(&["run", "promote"]).code(2).says("Try it");
    }
}

#[test]
fn a_dropped_commit_is_a_stray_though_a_resolution_or_a_task_brought_it() {
    for by_task in [false, true] {
        let world = World::new();
        let app = plain(&world, Transport::Embedded, &["A", "B"]);
        app.json(&["run", "start", "r"]);
        land_in_run(&app, "A", &[("a.txt", "a")]);
        app.write("private.txt", "").write("a.txt", if by_task { "a" } else { "main's" }).commit("By mistake");
        if by_task {
            let worktree = start(&app, &["B", "--worker", "alice", "--run", "r"]);
            worktree.git(&["merge", "-q", "--no-edit", "main"]);
            worktree.write("b.txt", "").commit("Do the work");
            worktree.json(&["submit"]);
            approve(&app, "B");
            app.json(&["merge", "B"]);
        } else {
            app.run(&["run", "sync"]).code(2);
            world.folder("app.worktrees/_sync.r").write("a.txt", "both");
            app.json(&["run", "sync"]);
        }
        app.git(&["reset", "-q", "--hard", "HEAD~"]);
        app.run(&["run", "promote"]).code(2).says("By mistake");
    }
}

#[test]
fn a_rename_that_was_reverted_is_no_copy_of_the_runs_work() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("README.md", "A project.\nMore.\n")]);
    app.git(&["mv", "README.md", "OLD.md"]);
    app.commit("Rename it");
    app.git(&["revert", "--no-edit", "HEAD"]);
    app.json(&["run", "promote"]);
    assert_eq!(content(&app, "README.md"), "A project.\nMore.");
}
