//! Leaving the team's repository and tools as they were, while installed and afterwards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Transport, World};
use crate::task::{approve, approved, plain, project, start, submitted};

/// Every file and folder under `dir`, without what git itself changes as it works.
fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    const GITS_OWN: [&str; 7] = ["objects", "logs", "index", "packed-refs", "refs", "FETCH_HEAD", "ORIG_HEAD"];
    let mut found = BTreeMap::new();
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if dir.ends_with(".git") && GITS_OWN.iter().any(|name| path.ends_with(name)) {
            continue;
        }
        if path.is_dir() {
            found.extend(files(&path));
        }
        found.insert(path.clone(), std::fs::read(&path).unwrap_or_default());
    }
    found
}

#[test]
fn uninstall_leaves_the_clone_and_the_store_as_they_were_before_init() {
    for transport in [Transport::Daemon, Transport::Embedded] {
        let world = World::new();
        let app = plain(&world, transport, &["A", "B"]);
        app.write_json(".delivery/policy.json", &json!({ "verify": "true", "store": app.remote_url() }))
            .publish("Check");
        app.script(".git/hooks/pre-commit", "exit 0");
        let state = || (files(&app.path), app.git(&["for-each-ref"]), world.store().git(&["for-each-ref"]));
        let before = state();

        app.json(&["init"]);
        let first = start(&app, &["A", "--worker", "alice"]);
        app.run(&["uninstall", "--remote"]).code(2).says("A by alice");
        assert!(app.read(".git/config").contains("[delivery]"));
        first.json(&["release", "--note", "Not begun"]);
        app.json(&["retire", "A"]);
        start(&app, &["B", "--worker", "bob"]).json(&["release", "--note", "Not begun"]);
        app.git(&["fetch", "-q", "--all"]);

        app.run(&["uninstall", "--remote"]).code(0).says("claims/a, at").says("delivery/journal").never_says("Kept");
        let after = state();
        assert_eq!(after.0.keys().collect::<Vec<_>>(), before.0.keys().collect::<Vec<_>>());
        assert_eq!(after, before);
        assert!(!world.path().join("app.worktrees").exists());
    }
}

#[test]
fn uninstall_keeps_unsaved_work_and_the_records() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B", "C", "D"]);
    app.write_json(".delivery/policy.json", &json!({ "verify": "true" })).publish("Check");
    app.json(&["init"]);
    submitted(&app, "D");
    approve(&app, "D");
    app.json(&["merge", "D"]);
    let (pushed, dirty, ahead) = (submitted(&app, "A"), submitted(&app, "B"), submitted(&app, "C"));
    dirty.write("notes.txt", "unsaved\n");
    let unpushed = ahead.write("more.txt", "more\n").commit("More");
    let remote_before = world.store().git(&["for-each-ref"]);
    dirty.run(&["uninstall"]).code(2).says("for people");

    let done = app.json(&["uninstall"]);
    assert_eq!((&done["worktrees"], done["kept"].as_array().unwrap().len()), (&json!([pushed.path]), 2));
    assert_eq!((dirty.read("notes.txt").as_str(), app.rev("task/c")), ("unsaved\n", Some(unpushed)));
    assert_eq!((app.git(&["worktree", "list"]).lines().count(), app.exists(".git/delivery")), (3, false));
    assert_eq!(world.store().git(&["for-each-ref"]), remote_before);
    assert!(!app.exists(".git/worktrees/b/delivery-binding.json"));
}

#[test]
fn uninstall_names_the_claims_that_its_worktrees_still_hold() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A", "B"]);
    submitted(&app, "A");
    submitted(&app, "B").json(&["release", "--note", "Later"]);
    let release = "release A --worker alice --epoch 1 --note TEXT";
    app.run(&["uninstall"]).code(0).says("alice still holds A").says(release).never_says("holds B");
    app.json(&release.split(' ').collect::<Vec<_>>());
}

#[test]
fn init_writes_no_negative_refspec_and_removes_only_ours() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let add = |name: &str| app.git(&["config", "--add", "remote.origin.fetch", &format!("^refs/heads/{name}")]);
    let refspecs = || app.git(&["config", "--get-all", "remote.origin.fetch"]);
    add("team/claims/*");
    let own = refspecs();
    for command in [&["init"][..], &["doctor", "--fix"], &["uninstall"]] {
        for name in ["claims/*", "leases/*", "roles/*", "delivery/journal"] {
            add(name);
        }
        app.json(command);
        assert_eq!(refspecs(), own);
    }
}

#[test]
fn a_teams_own_branch_under_our_names_is_left_alone() {
    let world = World::new();
    let app = plain(&world, Transport::Daemon, &["A"]);
    app.json(&["init"]);
    let theirs = ["claims/intake-form", "roles/admin-page", "leases/Car_Form"];
    let tip = app.rev("HEAD");
    for name in theirs {
        app.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/{name}")]);
    }
    assert_eq!(app.json(&["ready"])["invalidRecords"], json!([]));
    app.git(&["push", "-q", "origin", ":roles/admin-page"]);
    assert_eq!(app.json(&["status"])["records"], json!([]));

    app.json(&["add", "Build the form", "--id", "INTAKE.FORM", "--push"]);
    app.run(&["claim", "INTAKE.FORM", "--worker", "alice"]).code(2);
    app.run(&["reopen", "INTAKE.FORM", "--reason", "x"]).code(2).says("somebody's own branch").says("refPrefix");
    assert_eq!(app.json(&["uninstall", "--remote"])["records"], json!([]));
    assert_eq!(world.store().rev(theirs[0]), tip);
}

#[test]
fn the_hint_for_a_teams_branch_with_the_name_of_a_claim_frees_the_task() {
    for transport in [Transport::Embedded, Transport::Path] {
        let world = World::new();
        let app = plain(&world, transport, &["A"]);
        let store = app.remote_url().map_or(".", |_| "origin");
        app.git(&["push", "-q", store, "HEAD:refs/heads/claims/a"]);
        let hint = app.json(&["show", "A"])["hint"].take();
        app.git(&hint.as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>());
        app.json(&["claim", "A", "--worker", "alice"]);
        assert_eq!(world.store().rev("old-claims/a"), app.rev("HEAD"));
    }
}

#[test]
fn records_start_no_deployment_and_name_no_home_folder() {
    let world = World::new();
    let (app, store) = (plain(&world, Transport::Path, &["A"]), world.store());
    let home = world.folder("home").path.display().to_string();
    app.git(&["config", "delivery.worktrees", "~/trees"]);
    let worktree = start(&app, &["A", "--worker", "alice"]);
    worktree.json(&["update", "--note", &format!("see {home}/log.txt")]);
    let shown = app.json(&["show", "A"]);
    let handoff = &shown["record"]["handoff"];
    assert_eq!((&handoff["worktree"], &handoff["note"]), (&json!("~/trees/a"), &json!("see ~/log.txt")));
    assert!(shown["history"][0]["subject"].as_str().unwrap().starts_with("alice"));
    worktree.json(&["release", "--note", "Not begun"]);
    app.json(&["retire", "A"]);

    for branch in ["claims/a", "delivery/journal"] {
        assert!(store.git(&["log", "--format=%s", branch]).lines().all(|line| line.starts_with("[skip ci] ")));
        let settings: serde_json::Value = store.git(&["show", &format!("{branch}:vercel.json")]).parse().unwrap();
        assert_eq!(settings["git"]["deploymentEnabled"], false);
        assert!(!store.git(&["log", "-p", branch]).contains(&home));
    }
}

/// Refuses every deletion.
const NO_DELETIONS: &str = "while read old new ref; do case $new in 0000000000*) exit 1; esac; done";

#[test]
fn a_teams_own_branch_that_ends_like_the_journal_or_the_archive_is_left_alone() {
    for transport in [Transport::Daemon, Transport::Embedded] {
        let world = World::new();
        let (app, store) = (plain(&world, transport, &["A"]), world.store());
        app.json(&["init"]);
        let theirs = ["food-delivery/journal", "feature/delivery/archive"];
        for name in theirs {
            store.git(&["branch", name, "main"]);
        }
        let tips = || theirs.map(|name| store.rev(name));
        let before = tips();
        approved(&app, "A");
        app.json(&["merge", "A"]);
        assert!(store.rev("delivery/journal").is_some() && store.rev("delivery/archive").is_some());
        app.json(&["uninstall", "--remote"]);
        assert_eq!(tips(), before);
    }
}

#[test]
fn a_teams_own_branch_with_the_very_name_of_the_archive_calls_for_a_prefix() {
    let world = World::new();
    let (app, store) = (plain(&world, Transport::Daemon, &["A"]), world.store());
    store.git(&["branch", "delivery/archive", "main"]);
    let before = store.rev("delivery/archive");
    app.run(&["claim", "A", "--worker", "alice"]).code(1).says("somebody's own").says("refPrefix");
    app.write_json(".delivery/policy.json", &json!({ "refPrefix": "agents/" })).publish("Make room");
    approved(&app, "A");
    app.json(&["merge", "A"]);
    assert!(store.rev("agents/delivery/archive").is_some() && store.rev("delivery/archive") == before);

    app.git(&["pull", "-q", "origin", "main"]);
    app.write(".delivery/policy.json", "{").publish("Make a typo");
    app.run(&["ready"]).code(1).says("policy.json").never_says("somebody's own");
}

#[test]
fn what_a_host_would_not_delete_is_named_and_goes_once_it_may() {
    let world = World::new();
    let (app, store) = (plain(&world, Transport::Path, &["A", "B"]), world.store());
    store.script("hooks/pre-receive", NO_DELETIONS);
    approved(&app, "A");
    app.json(&["merge", "A"]);
    let cancelled = submitted(&app, "B");
    app.json(&["cancel", "B"]);
    app.run(&["uninstall", "--remote"]).code(3).says("will not delete");
    app.run(&["doctor"]).says("finished tasks have left task/a, task/b");
    let teammate = world.peer(&app, "teammate");

    std::fs::remove_file(store.path.join("hooks/pre-receive")).unwrap();
    app.json(&["doctor", "--fix"]);
    assert_eq!(store.git(&["branch", "--list", "task/*", "claims/*"]), "");
    assert!(!cancelled.path.exists());
    teammate.json(&["doctor", "--fix"]);
    // Only this clone can say that the cancelled work is saved.
    assert_eq!(teammate.git(&["branch", "-r", "--list", "*/task/*", "*/claims/*"]).trim(), "origin/task/b");
}

#[test]
fn no_commit_of_a_fleet_and_no_ledger_file_names_the_home_folder() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B"], &json!({ "verify": "true" }));
    let home = world.folder("home").path.display().to_string();
    let agent = "echo work > A.txt; echo \"Summary: See $HOME/notes.\"";
    app.run(&["fleet", "--task", "A", "--no-review", "--", "sh", "-c", agent]).code(0);
    app.json(&["run", "promote"]);
    app.json(&["cancel", "B", "--reason", &format!("See {home}/why")]);
    let history = world.store().git(&["log", "--patch", "main"]);
    assert!(history.contains("See ~/notes") && history.contains("See ~/why") && !history.contains(&home));
}

#[test]
fn uninstall_keeps_work_whose_branch_the_remote_has_deleted_or_replaced() {
    for change in [["branch", "-q", "-D", "task/a"], ["branch", "-qf", "task/a", "main"]] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let head = submitted(&app, "A").rev("HEAD");
        assert_eq!(app.rev("origin/task/a"), head);
        world.store().git(&change);
        app.json(&["uninstall"]);
        assert_eq!(app.rev("task/a"), head);
    }
}
