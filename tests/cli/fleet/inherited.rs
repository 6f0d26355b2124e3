//! What is work, and what is kept out of it, when a task goes on in a new worktree.

use super::morning::{SLOW_AT_FIRST, kill_at_work};
use super::*;

/// Says that the agent is at work, and waits to be ended.
const HANG: &str = "echo $$ > $HOME/new; mv $HOME/new $HOME/pid; exec sleep 600";

/// Kills a fleet once its agent hangs, and frees the task A.
fn kill_and_retry(world: &World, app: &Dir, agent: &str) {
    kill_at_work(world, app, agent);
    signal(world, "KILL", world.folder("home").read("pid").trim());
    std::fs::remove_file(world.folder("home").path.join("pid")).unwrap();
    app.json(&["retry", "A"]);
}

#[test]
fn what_a_killed_fleets_agent_committed_is_screened_before_it_is_pushed() {
    for (is_setup_broken, next_key) in [(false, "q7Lm29xPz\n"), (false, "another\n"), (true, "q7Lm29xPz\n")] {
        let world = World::new();
        let setup = "if [ -e $HOME/broken ]; then touch $HOME/slow; sleep 600; fi; cp $HOME/vault local.cfg";
        world.folder("home").write("vault", "q7Lm29xPz\n");
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": setup }));
        let builder = format!("[ $N = 1 ] && touch own && git add -A && git commit -qm Own; {SLOW_AT_FIRST}");
        let agent = agent(&world, &builder, APPROVE);
        kill_at_work(&world, &app, &agent);
        app.json(&["run", "abort", "r"]);
        let (home, next) = (world.folder("home"), ["fleet", "--run", "next", "--", &agent]);
        home.write("vault", next_key);
        if is_setup_broken {
            home.write("broken", "");
            let running = app.spawn(&next);
            wait_until("its `setup` runs", || home.exists("slow"));
            signal(&world, "TERM", running.id());
            Outcome::wait(running);
            app.run(&["show", "A"]).says("unpushed work on");
            std::fs::remove_file(home.path.join("broken")).unwrap();
        }
        app.run(&next).code(0);
        assert_eq!(world.store().git(&["show", "integration/next:own", "integration/next:A.txt"]), "draft\nfinal");
        let pushed = world.store().git(&["log", "--all", "--patch"]);
        assert!(!pushed.contains("+++ b/local.cfg"), "{is_setup_broken} {next_key}");
    }
}

#[test]
fn a_secret_that_was_refused_before_a_kill_is_known_to_the_next_fleet() {
    for (commit, is_retried) in [("", false), ("", true), ("git add -A; git commit -qm Set", true)] {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let builder = format!(
            "case $N in 1) echo $MY_TOKEN > config.py; {commit};; 3) touch A.txt;; 4) rm config.py;;
             2) echo $$ > $HOME/new; mv $HOME/new $HOME/pid; until [ -e $HOME/go ]; do sleep 0.05; done;; esac"
        );
        let agent = agent(&world, &builder, APPROVE);
        kill_at_work(&world, &app.with_env("MY_TOKEN", "q7Lm29xPz"), &agent);
        world.folder("home").write("go", "");
        if is_retried {
            app.json(&["retry", "A"]);
        }
        fleet(&app, &[], &agent).says("secret");
        assert!(!world.store().git(&["log", "--all", "--patch"]).contains("q7Lm29xPz"), "{commit} {is_retried}");
    }
}

#[test]
fn a_secret_that_only_a_killed_fleet_had_is_known_to_the_next_and_not_stored() {
    let set = "echo $MY_TOKEN > config.py";
    for commit in
        [set, &format!("{set}; git add -A; git commit -qm Set"), "touch a; git add -A; git commit -qm $MY_TOKEN"]
    {
        let world = World::new();
        let app = plain(&world, Transport::Path, &["A"]);
        let builder = format!("case $N in 1) {commit}; {HANG};; 3) echo > config.py;; esac");
        let agent = agent(&world, &builder, APPROVE);
        kill_and_retry(&world, &app.with_env("MY_TOKEN", "q7Lm29xPz"), &agent);
        let stored = app.command("grep").args(["-rl", "--include=delivery*", "q7Lm29xPz", ".git"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&stored.stdout), "");
        fleet(&app, &[], &agent);
        assert!(!world.store().git(&["log", "--all", "--patch"]).contains("q7Lm29xPz"), "{commit}");
    }
}

#[test]
fn a_secret_in_the_name_of_a_file_is_not_pushed() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]).with_env("MY_TOKEN", "q7Lm29xPz");
    let agent = agent(&world, "if [ $N = 1 ]; then touch $MY_TOKEN.log; else rm *.log; fi; touch own", APPROVE);
    fleet(&app, &[], &agent).code(0).says("the name of [secret].log").never_says("q7Lm29xPz");
    assert!(!world.store().git(&["log", "--all", "--name-only"]).contains("q7Lm29xPz"));
}

#[test]
fn a_folder_that_the_project_has_is_no_secret() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]).with_env("AUTH_BACKEND", "oauth2_proxy");
    app.write("auth/oauth2_proxy/a.py", "").publish("Add a backend");
    fleet(&app, &[], &agent(&world, "touch auth/oauth2_proxy/b.py", APPROVE)).code(0).never_says("secret");
}

#[test]
fn what_setup_deleted_and_its_large_files_leave_an_agents_commits() {
    for is_killed in [false, true] {
        let world = World::new();
        let setup = "rm sample.cfg; head -c 4200000 /dev/zero > local.db";
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": setup }));
        app.write("sample.cfg", "Keep me\n").write("old.txt", "").publish("Add a sample");
        let own = "rm old.txt; touch own; git add -A; git commit -qm Own";
        let agent = agent(&world, &format!("if [ $N = 1 ]; then {own}; if {is_killed}; then {HANG}; fi; fi"), APPROVE);
        if is_killed {
            kill_and_retry(&world, &app, &agent);
        }
        fleet(&app, &[], &agent).code(0).never_says("not retired");
        let merged = world.store().git(&["diff", "--name-only", "--no-renames", "main", "integration/r"]);
        assert_eq!(merged, "ledger/tasks/a.md\nold.txt\nown", "{is_killed}");
    }
}

#[test]
fn a_file_that_setup_changes_is_merged_as_the_target_has_it_since() {
    let cases =
        [("rm -f sample.cfg", Some("New")), ("rm -f sample.cfg", None), ("echo local > sample.cfg", Some("New"))];
    for (setup, on_target) in cases {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": setup }));
        app.write("sample.cfg", "Old\n").publish("Add a sample");
        let change = on_target.map_or_else(|| "rm sample.cfg".to_owned(), |text| format!("echo {text} > sample.cfg"));
        let builder = format!(
            "touch own; git add -A; git commit -qm Own
             (cd $HOME/../app; {change}; git commit -qam Change; git push -q origin main)
             git merge -q --no-commit main; {setup}; git add -A; git commit -qm Merge"
        );
        fleet(&app, &[], &agent(&world, &builder, APPROVE)).code(0);
        let merged = world.store().try_git(&["show", "integration/r:sample.cfg"]).stdout;
        assert_eq!(merged.trim(), on_target.unwrap_or_default(), "{setup}");
    }
}

#[test]
fn a_file_that_setup_deleted_is_work_once_an_agent_has_edited_or_moved_it() {
    for work in ["echo draft > old; git add -A; git commit -qm Try; git rm -q old", "git checkout old; git mv old new"]
    {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": "rm -f old" }));
        app.write("old", "Text\n").publish("Add a file");
        fleet(&app, &[], &agent(&world, &format!("{work}; touch own; git add -A; git commit -qm Own"), APPROVE))
            .code(0);
        assert_eq!(world.store().git(&["ls-tree", "integration/r", "old"]), "", "{work}");
    }
}

#[test]
fn setups_files_leave_a_killed_agents_commits_also_with_no_worktree_or_no_remote() {
    for (transport, is_deleted) in [(Transport::Path, true), (Transport::Embedded, false), (Transport::Embedded, true)]
    {
        let world = World::new();
        let app = project(&world, transport, &["A"], &json!({ "setup": "echo port=1 > local.cfg" }));
        let builder = format!("[ $N = 1 ] && touch own && git add -A && git commit -qm Own; {SLOW_AT_FIRST}");
        let agent = agent(&world, &builder, APPROVE);
        kill_at_work(&world, &app, &agent);
        world.folder("home").write("go", "");
        wait_until("the agent has ended", || !is_running(&world, "pid"));
        app.json(&["retry", "A"]);
        if is_deleted {
            std::fs::remove_dir_all(app.path.with_extension("worktrees").join("a")).unwrap();
        }
        fleet(&app, &[], &agent).code(0).never_says("not retired");
        let store = if transport == Transport::Embedded { app } else { world.store() };
        let merged = store.git(&["log", "--name-only", "--format=", "integration/r"]);
        assert!(merged.lines().any(|path| path == "own") && !merged.contains("local.cfg"), "{merged}");
    }
}

#[test]
fn a_lock_file_that_an_agent_takes_back_to_what_setup_wrote_is_merged_so() {
    for commit in ["", "git commit -qam Own"] {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": "cp deps lock" }));
        app.write("deps", "a\n").write("lock", "stale\n").publish("Depend on a");
        let builder = format!("echo a > deps; [ $N = 1 ] && echo b >> deps; cp deps lock; touch A.txt; {commit}");
        let reviewer = format!("if [ $N = 1 ]; then echo 'Changes: drop b'; else {APPROVE}; fi");
        fleet(&app, &[], &agent(&world, &builder, &reviewer)).code(0);
        assert_eq!(world.store().git(&["show", "integration/r:lock"]), "a", "{commit}");
    }
}

#[test]
fn what_setup_adds_to_a_file_that_the_branch_had_changed_before_is_no_work() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({ "setup": "cat $HOME/vault >> README.md" }));
    world.folder("home").write("vault", "sesame\n");
    app.git(&["switch", "-qc", "task/a"]);
    app.write("README.md", "By hand\n").commit("Begin A");
    app.git(&["switch", "-q", "main"]);
    fleet(&app, &[], &agent(&world, "touch A.txt", APPROVE)).code(0);
    assert_eq!(world.store().git(&["show", "integration/r:README.md"]), "By hand");
}

#[test]
fn setups_files_are_known_in_a_commit_whatever_git_makes_of_them() {
    for is_killed in [false, true] {
        let world = World::new();
        let setup = r"printf 'a\r\n' > local.cfg; ln -sf /opt/tools local.link; mkdir -p vendor; touch vendor/local";
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": setup }));
        let plan = json!({"tasks": [{"id": "A", "title": "A", "writes": ["vendor/patch.go"]}]});
        app.write_json(".delivery/graph.json", &plan).write(".gitattributes", "* text=auto\n").publish("Plan it");
        let own = "touch vendor/patch.go; git add -A; git commit -qm Own";
        let builder = format!("if [ $N = 1 ]; then {own}; if {is_killed}; then {HANG}; fi; fi");
        let agent = agent(&world, &builder, APPROVE);
        if is_killed {
            kill_and_retry(&world, &app, &agent);
        }
        fleet(&app, &[], &agent).code(0);
        let pushed = world.store().git(&["log", "--all", "--name-only", "--format="]);
        assert!(pushed.contains("vendor/patch.go") && !pushed.contains("local"), "{pushed}");
    }
}

#[test]
fn what_setup_wrote_in_one_worktree_takes_nothing_from_the_work_of_a_later_one() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({ "setup": "mkdir vendor; touch vendor/lib.go" }));
    let patch = "echo patched > vendor/lib.go; git commit -qam Patch";
    let agent = agent(&world, &format!("case $N in 1) {HANG};; 2) {patch}; {HANG};; esac"), APPROVE);
    kill_and_retry(&world, &app, &agent);
    app.write("vendor/lib.go", "").write(".delivery/policy.json", "{}").publish("Check the dependencies in");
    kill_and_retry(&world, &app, &agent);
    fleet(&app, &[], &agent).code(0);
    assert_eq!(world.store().git(&["show", "integration/r:vendor/lib.go"]), "patched");
}

#[test]
fn a_conflict_that_a_killed_agent_left_is_not_handed_on_as_work() {
    for command in ["merge", "cherry-pick"] {
        let world = World::new();
        let app = project(&world, Transport::Path, &["A"], &json!({ "setup": "touch local.cfg" }));
        app.git(&["switch", "-qc", "side"]);
        app.write("README.md", "side\n").commit("Go aside");
        app.git(&["switch", "-q", "main"]);
        let conflict = format!("echo mine > README.md; git add -A; git commit -qm Own; git {command} side");
        let agent = agent(&world, &format!("if [ $N = 1 ]; then {conflict}; {HANG}; fi"), APPROVE);
        kill_and_retry(&world, &app, &agent);
        fleet(&app, &[], &agent).code(0).says("conflict");
        assert_eq!(world.store().git(&["show", "integration/r:README.md"]), "mine", "{command}");
    }
}

#[test]
fn a_refused_secret_is_still_known_when_its_first_worktree_is_gone() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let agent = agent(&world, &format!("case $N in 1) echo $MY_TOKEN > config.py;; 2|3) {HANG};; esac"), APPROVE);
    kill_and_retry(&world, &app.with_env("MY_TOKEN", "q7Lm29xPz"), &agent);
    kill_and_retry(&world, &app, &agent);
    app.git(&["worktree", "remove", "../app.worktrees/a"]);
    fleet(&app, &[], &agent).code(2).says("secret");
    assert!(!world.store().git(&["log", "--all", "--patch"]).contains("q7Lm29xPz"));
}
