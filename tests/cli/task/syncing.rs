//! `run sync` by hand.

use super::*;

const BASE: &str = "integration/r";

/// A project whose run has merged A, which wrote `A.txt`. `$HOME/checks` gets a line for each run of `verify`.
fn with_a_merged(world: &World, verify: &str) -> Dir {
    let policy = json!({"verify": format!("echo >> $HOME/checks; {verify}")});
    let app = project(world, Transport::Path, &["A", "B"], &policy);
    app.json(&["run", "start", "r"]);
    approved(&app.with_env("GIT_DELIVERY_RUN", "r"), "A");
    app.json(&["merge", "A"]);
    app
}

fn checks(world: &World) -> usize {
    world.folder("home").read("checks").lines().count()
}

/// Runs a sync that must stop with `why`, and returns the worktree that its message names.
#[track_caller]
fn stopped(app: &Dir, why: &str) -> Dir {
    let outcome = app.run(&["run", "sync"]).code(2).says(why).says("then run `git delivery run sync r`");
    let list = app.git(&["worktree", "list", "--porcelain"]);
    let path = list.lines().filter_map(|line| line.strip_prefix("worktree ")).find(|path| path.ends_with("_sync.r"));
    outcome.says(path.unwrap());
    app.cd(path.unwrap())
}

#[test]
fn a_sync_is_verified_unless_only_the_plan_has_moved_and_a_red_default_branch_leaves_the_base_alone() {
    let world = World::new();
    let app = with_a_merged(&world, "test ! -e broken && { test ! -e flaky || ! mkdir $HOME/once; }");
    app.write_json(".delivery/graph.json", &graph(&["A", "B", "C"])).publish("Plan more");
    app.json(&["run", "sync"]);
    assert_eq!(checks(&world), 1);

    let base = world.store().rev(BASE);
    app.write("broken", "").publish("Break it");
    app.run(&["run", "sync"]).code(2).says("main itself is red");
    assert_eq!((world.store().rev(BASE), checks(&world)), (base, 5));

    app.git(&["mv", "broken", "flaky"]);
    app.publish("Mend it");
    app.run(&["run", "sync"]).code(0).says("flaky");
    assert_eq!(world.store().rev(&format!("{BASE}^2")), app.rev("HEAD"));
}

#[test]
fn a_conflict_is_finished_from_its_worktree_after_both_branches_have_moved_and_nothing_there_is_lost() {
    let world = World::new();
    let app = with_a_merged(&world, "true");
    app.write("A.txt", "theirs\n").write(".gitignore", "*.local\n").publish("Write it too");
    let base = world.store().rev(BASE);
    let worktree = stopped(&app, "conflict in A.txt");
    worktree.commit("Commit the markers");
    stopped(&app, "conflict markers are still in A.txt");
    assert_eq!(world.store().rev(BASE), base);

    worktree.write("A.txt", "both\n").write("notes", "mine\n").write("key.local", "mine\n");
    approved(&app.with_env("GIT_DELIVERY_RUN", "r"), "B");
    app.json(&["merge", "B"]);
    app.write("later", "").publish("Move on");
    let base = world.store().rev(BASE);
    app.run(&["run", "sync"]).code(0).says("key.local").says("saved as refs/delivery-archive/r/");

    let store = world.store();
    assert_eq!((store.rev(&format!("{BASE}^1")), store.rev(&format!("{BASE}^2"))), (base, app.rev("HEAD")));
    assert_eq!(store.git(&["show", &format!("{BASE}:A.txt")]), "both");
    let files = store.git(&["ls-tree", "--name-only", BASE]);
    assert!(files.contains("B.txt") && files.contains("later") && !files.contains("notes"), "{files}");
    let archive = app.git(&["for-each-ref", "--format=%(refname)", "refs/delivery-archive/r"]);
    assert_eq!(app.git(&["show", &format!("{archive}:notes")]), "mine");
    assert!(!worktree.path.exists());
    app.json(&["run", "promote"]);
}

#[test]
fn a_merge_that_fails_only_together_is_mended_in_the_worktree_and_is_no_stray() {
    let world = World::new();
    let app = with_a_merged(&world, "test ! -e A.txt || test ! -e strict || test -e glue");
    app.write("strict", "").publish("Be strict");
    let worktree = stopped(&app, "though main passes alone");
    worktree.write("glue", "").write("ledger/tasks/b.md", "---\ntask: B\nstatus: complete\n---\n");
    stopped(&app, "counts only after `git add`: glue");
    worktree.commit("Add glue");
    worktree.json(&["run", "sync"]);
    assert_eq!(ready(&app, &["--run", "r"]), ["B"]);

    // The command ran in the worktree, so the next one removes it.
    app.json(&["run", "sync"]);
    assert!(!worktree.path.exists());
    app.json(&["run", "promote"]);
    assert!(world.store().rev("main:glue").is_some());
}

#[test]
fn a_conflict_whose_cause_is_taken_back_needs_no_resolution() {
    let world = World::new();
    let app = with_a_merged(&world, "true");
    app.write("A.txt", "theirs\n")
        .write("ledger/tasks/a.md", "---\ntask: A\nstatus: superseded\n---\n")
        .publish("Clash");
    let worktree = stopped(&app, "conflict in A.txt");
    assert_eq!(worktree.git(&["diff", "--name-only", "--diff-filter=U"]), "A.txt");
    app.git(&["rm", "-q", "A.txt"]);
    app.publish("Take it back");
    app.run(&["run", "sync"]).code(0).says("saved as");
    assert_eq!(world.store().git(&["show", &format!("{BASE}:A.txt")]), "work");
}

#[test]
fn an_unfinished_sync_is_saved_and_removed_with_its_run_and_named_by_uninstall() {
    for command in [&["run", "abort"][..], &["uninstall"]] {
        let world = World::new();
        let app = with_a_merged(&world, "true");
        app.write("A.txt", "other\n").publish("Write the same file");
        let worktree = stopped(&app, "conflict");
        let outcome = app.run(command).code(0).says("_sync.r");
        assert_eq!(worktree.path.exists(), command == ["uninstall"]);
        if !worktree.path.exists() {
            outcome.says("refs/delivery-archive/r/");
            assert_eq!(app.rev("delivery-sync.r"), None);
        }
    }
}

#[test]
fn a_resolution_is_finished_after_the_clone_has_moved_with_its_worktrees() {
    let world = World::new();
    let app = with_a_merged(&world, "true");
    app.write("A.txt", "theirs\n").publish("Write it too");
    stopped(&app, "conflict in A.txt").write("A.txt", "both\n");
    let parent = world.folder("elsewhere");
    for name in ["app", "app.worktrees"] {
        std::fs::rename(world.path().join(name), parent.path.join(name)).unwrap();
    }
    parent.cd("app").json(&["run", "sync"]);
    assert_eq!(world.store().git(&["show", &format!("{BASE}:A.txt")]), "both");
}
