//! `verify` sees exactly the commit.

use super::*;

#[test]
fn a_sparse_clone_verifies_the_whole_tree() {
    let world = World::new();
    let verify = "for test in */test.sh; do test ! -e \"$test\" || sh \"$test\" || exit 1; done";
    let app = project(&world, Transport::Path, &["A"], &json!({"verify": verify}));
    app.write("a/value", "1").write("b/test.sh", "grep -q 1 a/value").publish("Add a test");
    app.git(&["sparse-checkout", "set", "--sparse-index", "a", ".delivery"]);

    let worktree = start_as_alice(&app, "A");
    assert!(!worktree.exists("b"));
    worktree.run(&["verify"]).code(0);
    worktree.write("a/value", "2").run(&["verify"]).code(2);
    finish(&app, &worktree, "A");
    app.run(&["merge", "A"]).code(2).says("`verify` failed");

    worktree.write("c/draft", "1");
    let saved = app.json(&["retire", "A", "--archive"])["retired"][0]["archive"].as_str().unwrap().to_owned();
    assert_eq!(app.git(&["diff", "--name-status", &format!("{saved}^"), &saved]), "A\tc/draft");
}

#[test]
fn merges_share_a_build_cache_and_a_promotion_has_none() {
    let world = World::new();
    let verify = "mkdir -p build; [ -e build/lib.sh ] || cp lib.sh build/; sh build/lib.sh";
    let app = project(&world, Transport::Path, &["A", "B"], &json!({"verify": verify}));
    app.write(".gitignore", "build/\n").write("lib.sh", "true").publish("Add a library");
    app.write(".worktreeinclude", "build/\n").write("build/lib.sh", "true");
    app.json(&["run", "start", "r"]);
    let in_run = app.with_env("GIT_DELIVERY_RUN", "r");
    approved(&in_run, "A");
    in_run.json(&["merge", "A"]);
    let worktree = start_as_alice(&in_run, "B");
    worktree.write("lib.sh", "false");
    finish(&in_run, &worktree, "B");
    in_run.json(&["merge", "B"]);

    in_run.run(&["run", "promote"]).code(2).says("`verify` failed");
    assert!(!world.path().join("app.worktrees/_clean").exists());
}

#[test]
fn what_a_bad_task_has_built_counts_against_neither_the_target_nor_another_task() {
    let world = World::new();
    let verify = "test -e vendor/library && mkdir -p dist && cp *.txt dist/ && ! grep -r fails dist";
    let setup = "test -d vendor || { mkdir vendor; touch vendor/library; }";
    let app = project(&world, Transport::Path, &["A", "B", "C"], &json!({"setup": setup, "verify": verify}));
    app.write(".gitignore", "dist/\nvendor/\n").write("base.txt", "passes").publish("Add a test");
    for (id, test) in [("A", "passes"), ("B", "fails"), ("C", "passes")] {
        finish(&app, start_as_alice(&app, id).write(&format!("{id}.txt"), test), id);
    }
    app.run(&["merge", "--queue"]).never_says("itself is red");
    let stages = ["A", "B", "C"].map(|id| app.json(&["show", id])["stage"].as_str().unwrap().to_owned());
    assert_eq!(stages, ["done", "changes-requested", "done"]);
}

#[test]
fn checks_at_the_same_time_have_a_worktree_and_ports_each() {
    let world = World::new();
    // Each passes only once the other has begun.
    let verify = "pwd > $HOME/at.$GIT_DELIVERY_PORT; until [ $(ls $HOME/at.* | wc -l) = 2 ]; do sleep 0.05; done; \
                  test -e $GIT_DELIVERY_TASK.txt";
    let app = project(&world, Transport::Embedded, &["A", "B"], &json!({"verify": verify, "verifyTimeout": 120}));
    app.git(&["config", "delivery.buildSlots", "2"]);
    let worktrees = ["A", "B"].map(|id| approved(&app, id));
    for check in worktrees.map(|worktree| worktree.spawn(&["verify", "--each"])) {
        Outcome::wait(check).code(0);
    }
}

#[test]
fn what_one_check_changed_is_gone_at_the_next() {
    let world = World::new();
    let verify = "test ! -e stray && grep -q project README.md && touch stray && echo > README.md";
    let app = project(&world, Transport::Embedded, &["A", "B"], &json!({"verify": verify}));
    for id in ["A", "B"] {
        approved(&app, id);
        app.run(&["merge", id]).code(0);
    }
}

#[test]
fn a_check_gets_other_ports_if_something_still_listens_on_its_own() {
    let world = World::new();
    let app =
        project(&world, Transport::Embedded, &["A", "B"], &json!({"verify": "echo $GIT_DELIVERY_PORT > $HOME/port"}));
    let port_of_check = |id: &str| {
        approved(&app, id);
        app.json(&["merge", id]);
        world.folder("home").read("port").trim().parse::<u16>().unwrap()
    };
    let first = port_of_check("A");
    // Another test may be probing the port just now.
    let listen = || std::net::TcpListener::bind(("127.0.0.1", first)).ok();
    let _server = std::iter::repeat_with(listen).take(100_000).flatten().next();
    assert_ne!(port_of_check("B"), first);
}
