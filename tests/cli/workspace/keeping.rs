//! Retiring keeps what was written since `setup` and is in no commit.

use super::*;

fn ignoring(world: &World, tasks: &[&str], policy: &Value) -> Dir {
    let app = project(world, Transport::Embedded, tasks, policy);
    app.write(".gitignore", "lib/\nbuild/\nnode_modules/\n*.local\n*.pyc\n").publish("Ignore things");
    app
}

#[test]
fn ignored_work_is_kept_and_what_setup_or_a_build_made_is_not() {
    let world = World::new();
    let app = ignoring(&world, &["A"], &json!({"setup": "echo 1 > same.local; echo 1 > edited.local"}));
    let worktree = approved(&app, "A");
    for path in
        ["src/lib/util.js", "src/build/steps.js", "edited.local", "build/out.o", "node_modules/x/x.js", "lib/a.pyc"]
    {
        worktree.write(path, "2\n");
    }
    link(&worktree, "link.local", "nowhere");

    let merged = app.run(&["--json", "merge", "A"]).code(0).says("src/lib/util.js");
    let kept = kept(&app, &merged.json());
    assert_eq!(files(&kept), ["edited.local", "link.local", "src/build/steps.js", "src/lib/util.js"]);
    assert_eq!(kept.read("edited.local"), "2\n");
    assert!(!worktree.path.exists());
    app.run(&["log", "A"]).code(0).says(kept.path.to_str().unwrap());
}

#[test]
fn an_ignored_file_among_the_sources_of_a_build_folder_is_kept() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    app.write(".gitignore", "*.local\ndist/*\n!.gitkeep\n").write("build/make.sh", "").write("dist/.gitkeep", "");
    app.publish("Add the scripts");
    start_as_alice(&app, "A").write("build/signing.local", "1").write("dist/app.js", "1");
    assert_eq!(files(&kept(&app, &app.json(&["retire", "A"]))), ["build/signing.local", "dist/app.js"]);
}

#[test]
fn an_archive_keeps_ignored_files_too_but_in_no_ref() {
    let world = World::new();
    let app = ignoring(&world, &["A"], &json!({}));
    start_as_alice(&app, "A").write("draft.txt", "1").write("keys.local", "1");
    let report = app.json(&["retire", "A", "--archive"]);
    assert_eq!(files(&kept(&app, &report)), ["keys.local"]);
    let archived = app.git(&["ls-tree", "--name-only", report["retired"][0]["archive"].as_str().unwrap()]);
    assert!(archived.contains("draft.txt") && !archived.contains("keys.local"), "{archived}");
}

#[test]
fn what_setup_left_in_plain_sight_does_not_hold_a_worktree_back() {
    let world = World::new();
    let setup = "echo more >> README.md; mkdir -p gen .venv; echo 1 > gen/api.txt; echo 1 > .venv/python";
    let app = ignoring(&world, &["A", "B"], &json!({"setup": setup}));
    start_as_alice(&app, "A");
    assert_eq!(app.json(&["retire", "A"])["retired"][0]["kept"], Value::Null);
    start_as_alice(&app, "B").write("gen/mine.txt", "1");
    app.run(&["retire", "B"]).code(2).says("gen/mine.txt").never_says("api.txt");
}

#[test]
fn a_file_written_between_two_attempts_of_setup_is_not_taken_for_its_output() {
    let world = World::new();
    let app = ignoring(&world, &["A"], &json!({"setup": "date > first.local; test -e mine.local"}));
    app.run(&["start", "A", "--worker", "alice"]).code(1);
    world.folder("app.worktrees/a").write("mine.local", "1");
    start_as_alice(&app, "A");
    assert_eq!(files(&kept(&app, &app.json(&["retire", "A"]))), ["mine.local"]);
}

fn write_megabytes(worktree: &Dir, path: &str, megabytes: u64) {
    std::fs::File::create(worktree.path.join(path)).unwrap().set_len(megabytes << 20).unwrap();
}

#[test]
fn a_folder_that_is_only_named_like_output_keeps_what_somebody_may_have_written() {
    let world = World::new();
    // The pause lets the file system's clock move on.
    let setup = "mkdir vendor; echo 1 > vendor/same.php; echo 1 > vendor/patched.php; sleep 0.05";
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": setup}));
    app.write(".gitignore", "build/\nvendor/\ntarget/\ncoverage/\n").publish("Ignore things");
    let worktree = start_as_alice(&app, "A");
    let by_hand = ["build/release/notes.md", "vendor/mine.php", "vendor/patched.php"];
    let by_tools = ["build/a.o", "build/cmake/CMakeCache.txt", "coverage/lcov.info", "target/CACHEDIR.TAG", "target/x"];
    for path in by_hand.iter().chain(&by_tools) {
        worktree.write(path, "2\n");
    }
    write_megabytes(&worktree, "build/program", 300);
    assert_eq!(files(&kept(&app, &app.json(&["retire", "A"]))), by_hand);
}

#[test]
fn kept_build_folders_go_before_any_other_kept_file() {
    let world = World::new();
    let app = ignoring(&world, &["A"], &json!({})).at("2030-01-03T00:00:00Z");
    let earlier = app.cd(".git/delivery/kept");
    earlier.write("1893456000-x/keys.local", "1").write("1893456001-y/web/dist/app.js", "");
    write_megabytes(&earlier, "1893456001-y/web/dist/app.js", 1025);
    start_as_alice(&app, "A");
    app.json(&["retire", "A"]);
    assert_eq!(files(&earlier), ["1893456000-x/keys.local"]);
}

#[test]
fn a_worktree_with_too_much_to_keep_stays() {
    let world = World::new();
    let app = ignoring(&world, &["A"], &json!({}));
    let worktree = start_as_alice(&app, "A");
    write_megabytes(&worktree, "dump.local", 257);
    app.run(&["retire", "A", "--archive"]).code(2).says("dump.local").says("256 MB");
    assert!(worktree.exists("dump.local"));
}

#[test]
fn what_is_kept_goes_when_it_is_old_or_the_clone_has_too_much() {
    let world = World::new();
    let ids = ["A", "B", "C", "D", "E", "F"];
    let app = ignoring(&world, &ids, &json!({}));
    let retire_on = |id: &str, day: &str| {
        let app = app.at(&format!("2030-{day}T00:00:00Z"));
        write_megabytes(&start_as_alice(&app, id), "dump.local", 250);
        kept(&app, &app.json(&["retire", id]))
    };
    let folders: Vec<Dir> = (0..5).map(|index| retire_on(ids[index], &format!("01-0{}", index + 1))).collect();
    let still_there = || folders.iter().map(|folder| folder.path.exists()).collect::<Vec<_>>();
    assert_eq!(still_there(), [false, true, true, true, true]);
    retire_on("F", "02-04");
    assert_eq!(still_there(), [false, false, false, false, true]);
}

#[test]
fn teardown_runs_before_a_worktree_goes_and_its_failure_keeps_it() {
    let world = World::new();
    let teardown =
        "test ! -e $HOME/broken && echo $GIT_DELIVERY_TASK $GIT_DELIVERY_PORT >> $HOME/down && echo 1 > dump.sql";
    let setup = "echo $GIT_DELIVERY_TASK $GIT_DELIVERY_PORT >> $HOME/up";
    let app = ignoring(&world, &["A", "B"], &json!({"setup": setup, "teardown": teardown}));
    let home = world.folder("home");
    let worktree = start_as_alice(&app, "A");
    worktree.write("draft.txt", "1");
    app.run(&["retire", "A"]).code(2);
    assert!(!home.exists("down"), "a worktree that stays is not torn down");

    finish(&app, &worktree, "A");
    assert_eq!(files(&kept(&app, &app.json(&["merge", "A"]))), ["dump.sql"]);
    // The scratch worktree was set up last, and is torn down first.
    assert_eq!(home.read("up").lines().collect::<Vec<_>>(), home.read("down").lines().rev().collect::<Vec<_>>());

    home.write("broken", "");
    let worktree = start_as_alice(&app, "B");
    app.run(&["retire", "B"]).code(2).says("`teardown` failed");
    assert!(worktree.path.exists());
    app.run(&["retire", "B", "--archive"]).code(0).says("`teardown` failed");
    assert!(!worktree.path.exists());
}

#[test]
fn sources_beside_a_tools_marker_are_work_and_a_file_added_to_what_setup_wrote_is_kept() {
    let world = World::new();
    let setup = "mkdir -p vendor; echo 1 > vendor/theirs.js; sleep 0.05";
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": setup}));
    app.write("native/CMakeLists.txt", "project(x)").write(".build/old.sh", "").publish("Add sources");
    let builder = "mkdir -p native/CMakeFiles api/lib/site-packages env/bin
        touch native/CMakeCache.txt native/CMakeFiles/log api/pyvenv.cfg api/lib/site-packages/x.py env/pyvenv.cfg env/bin/pip
        echo 1 | tee native/new.c api/app.py vendor/mine.js .build/new.sh";
    fleet(&app, builder).code(0);

    let merged = app.git(&["diff", "--name-only", "main", "integration/r", "--", ":!ledger"]);
    assert_eq!(merged.lines().collect::<Vec<_>>(), [".build/new.sh", "api/app.py", "api/pyvenv.cfg", "native/new.c"]);
    let kept = files(&app.cd(".git/delivery/kept"));
    let kept: Vec<&str> = kept.iter().map(|path| path.split_once('/').unwrap().1).collect();
    assert_eq!(kept, ["vendor/mine.js"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf_8_is_guarded_like_any_other() {
    let world = World::new();
    let app = ignoring(&world, &["A"], &json!({"hygiene": {"maxBytes": 1000}}));
    let sh = |script: &str| Outcome::wait(app.command("sh").args(["-c", script]).spawn().unwrap()).code(0).stdout;
    let name = r"$(printf 'caf\351')";
    let builder =
        format!("echo theirs > {name}.local; git add -f {name}.local; echo 1 > {name}.2.local; seq 999 > {name}");
    fleet(&app, &builder).code(0);
    assert_eq!(app.git(&["diff", "--name-only", "main", "integration/r", "--", ":!ledger"]), r#""caf\351.local""#);
    assert_eq!(sh("find .git/delivery/kept -type f | wc -l").trim(), "2");

    sh(&format!("echo mine > {name}.local"));
    app.run(&["run", "promote"]).code(2).says("in the way");
    assert_eq!(sh(&format!("cat {name}.local")), "mine\n");
}
