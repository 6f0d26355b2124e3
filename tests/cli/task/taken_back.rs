//! What people take out of the default branch stays out, whatever a run's base still has.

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
fn what_was_removed_after_a_squash_comes_back_neither_by_a_sync_nor_by_a_promotion() {
    for syncs in [false, true] {
        let world = World::new();
        let app = squashed_and_cleaned(&world);
        if syncs {
            app.json(&["run", "sync"]);
        }
        land_in_run(&app, "B", &[("b.txt", "b")]);
        app.json(&["run", "promote"]);
        assert_eq!(
            (code(&app).as_str(), content(&app, "config").contains("DEBUG")),
            ("README.md a.txt b.txt config", false)
        );
    }
}

#[test]
fn nor_does_it_come_back_when_another_file_has_a_conflict_to_resolve() {
    let world = World::new();
    let app = squashed_and_cleaned(&world);
    land_in_run(&app, "B", &[("b.txt", "the run's")]);
    app.write("b.txt", "main's").commit("Write it too");
    app.run(&["run", "sync"]).code(2).says("conflict in b.txt");
    world.folder("app.worktrees/_sync.r").write("b.txt", "both");
    app.json(&["run", "sync"]);
    app.json(&["run", "promote"]);
    assert_eq!((code(&app), content(&app, "b.txt")), ("README.md a.txt b.txt config".into(), "both".into()));
}

#[test]
fn a_file_that_the_default_branch_renames_and_makes_again_is_no_copy_of_the_runs() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("README.md", "A project.\nThe run's line.\n")]);
    app.git(&["mv", "README.md", "OLD.md"]);
    app.commit("Rename it");
    app.write("README.md", "Another text.\n").commit("Begin anew");
    app.run(&["run", "promote"]).code(2).says("conflict in README.md");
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

/// The run `r` has merged A on top of a commit with a key in it, which is returned.
fn begun_on_a_mistake(world: &World) -> (Dir, String) {
    let app = plain(world, Transport::Embedded, &["A", "B"]);
    let key = format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    let mistake = app.write("feature.txt", "mine").write("private.txt", key).commit("Begin the feature");
    app.json(&["run", "start", "r"]);
    land_in_run(&app, "A", &[("a.txt", "a")]);
    (app, mistake)
}

#[test]
fn a_run_lands_without_the_commit_that_was_amended_under_it() {
    for syncs in [false, true] {
        let world = World::new();
        let (app, mistake) = begun_on_a_mistake(&world);
        app.git(&["rm", "-q", "private.txt"]);
        app.git(&["commit", "-q", "--amend", "--no-edit"]);
        assert_eq!(app.run(&["diff", "--", "--name-only"]).code(0).stdout, "a.txt\n");
        if syncs {
            app.json(&["run", "sync"]);
            land_in_run(&app, "B", &[("a.txt", "b")]);
            app.write("feature.txt", "more").commit("Go on");
            app.json(&["run", "sync"]);
        }
        app.run(&["run", "promote", "--dry-run"]).code(0).says("lands as one commit").never_says("--accept");
        app.json(&["run", "promote"]);
        assert_eq!(code(&app), "README.md a.txt feature.txt");
        assert!(!app.git(&["rev-list", "main"]).contains(&mistake));
        assert_eq!(app.json(&["show", "A"])["stage"], "done");
    }
}

#[test]
fn a_commit_that_was_dropped_by_accident_and_is_restored_keeps_its_files() {
    let world = World::new();
    let (app, dropped) = begun_on_a_mistake(&world);
    app.git(&["reset", "-q", "--hard", "HEAD~"]);
    app.json(&["run", "sync"]);
    assert_eq!(app.rev(&format!("{BASE}:feature.txt")), None);
    app.git(&["reset", "-q", "--hard", &dropped]);
    app.json(&["run", "promote"]);
    assert_eq!(code(&app), "README.md a.txt feature.txt private.txt");
}

#[test]
fn a_conflict_with_a_rewritten_default_branch_is_resolved_once() {
    let world = World::new();
    let (app, mistake) = begun_on_a_mistake(&world);
    app.git(&["rm", "-q", "private.txt"]);
    app.write("a.txt", "main's").git(&["add", "a.txt"]);
    app.git(&["commit", "-q", "--amend", "--no-edit"]);
    app.run(&["run", "sync"]).code(2).says("conflict in a.txt");
    world.folder("app.worktrees/_sync.r").write("a.txt", "both");
    app.json(&["run", "sync"]);
    app.json(&["run", "promote"]);
    assert_eq!((code(&app), content(&app, "a.txt")), ("README.md a.txt feature.txt".into(), "both".into()));
    assert!(!app.git(&["rev-list", "main"]).contains(&mistake));
}
