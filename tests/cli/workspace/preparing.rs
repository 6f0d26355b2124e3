//! What a task's new worktree gets, and whose it is.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn worktreeinclude_copies_the_ignored_files_that_it_names_before_setup() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": "test -e .env", "verify": "test -e .env"}));
    app.write(".gitignore", ".env\ncerts/\n*.log\n").publish("Ignore local files");
    app.write(".worktreeinclude", "\u{feff}.env\r\ncerts/\r\n!certs/\r\ncerts/*\r\n!certs/old.pem\r\nnotes.txt\r\n");
    app.write(".env", "1")
        .write("certs/a b.pem", "2")
        .write("certs/old.pem", "3")
        .write("x.log", "")
        .write("notes.txt", "");
    link(&app, "certs/current.pem", "a b.pem");
    std::fs::set_permissions(app.path.join(".env"), PermissionsExt::from_mode(0o600)).unwrap();

    let worktree = approved(&app, "A");
    assert_eq!(files(&worktree.cd("certs")), ["a b.pem", "current.pem"]);
    assert!(worktree.path.join("certs/current.pem").is_symlink());
    assert!(!worktree.exists("x.log") && !worktree.exists("notes.txt"));
    assert_eq!(worktree.path.join(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    worktree.write("certs/a b.pem", "changed");
    assert_eq!(files(&kept(&app, &app.json(&["merge", "A"]))), ["certs/a b.pem"]);
    assert_eq!(app.read("certs/a b.pem"), "2");
}

#[test]
fn nothing_is_copied_through_a_link_of_the_commit() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let outside = world.folder("outside");
    let peer = world.peer(&app, "peer");
    link(&peer, "config", outside.path.to_str().unwrap());
    peer.write(".gitignore", ".env\n").publish("Link the config");
    app.write(".worktreeinclude", ".env\n").write("config/.env", "1").write(".env", "1");
    assert!(start_as_alice(&app, "A").exists(".env"));
    assert!(!outside.exists(".env"));
}

#[test]
fn each_live_worktree_of_any_repository_has_its_own_ports() {
    let world = World::new();
    let tell = "echo $GIT_DELIVERY_CHECKOUT $GIT_DELIVERY_PORT > $HOME/told";
    let app = project(&world, Transport::Path, &["A", "B", "C"], &json!({"setup": tell, "verify": tell}));
    let peer = world.peer(&app, "peer");
    let port_in = |checkout: &Dir| {
        let told = world.folder("home").read("told");
        let (path, port) = told.trim().split_once(' ').unwrap();
        assert_eq!(path, checkout.path.to_str().unwrap());
        port.parse::<u16>().unwrap()
    };
    let worktree = start_as_alice(&app, "A");
    let first = port_in(&app);
    start_as_alice(&peer, "B");
    assert!(port_in(&peer).abs_diff(first) >= 10);
    worktree.run(&["verify"]).code(0);
    assert_eq!(port_in(&app), first);

    app.json(&["retire", "A"]);
    start_as_alice(&app, "C");
    assert!(!world.folder("home").read("slots/ports.json").contains(worktree.path.to_str().unwrap()));
}

#[test]
fn a_post_checkout_hook_may_need_setup_and_cannot_stop_a_start_or_a_merge() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A", "B"], &json!({"setup": "echo 'touch $HOME/hooked' > tool"}));
    app.write(".git/info/exclude", "tool\n").script(".git/hooks/post-checkout", "sh ./tool");
    approved(&app, "A");
    assert!(world.folder("home").exists("hooked"));
    app.run(&["merge", "A"]).code(0);

    app.script(".git/hooks/post-checkout", "echo no luck >&2; exit 1");
    app.run(&["start", "B", "--worker", "alice"]).code(0).says("post-checkout hook failed").says("no luck");
}

/// Sets up hooks as Husky does: ignored stubs that run the tracked scripts one folder up.
fn add_husky(app: &Dir) {
    app.write(".husky/_/.gitignore", "*");
    for hook in ["pre-commit", "commit-msg", "pre-push"] {
        app.script(&format!(".husky/_/{hook}"), &format!("exec sh -e .husky/{hook} \"$@\""));
        app.write(&format!(".husky/{hook}"), format!("git delivery hooks run {hook} \"$@\" || exit\n"));
    }
    app.publish("Add Husky");
    app.git(&["config", "core.hooksPath", ".husky/_"]);
}

#[test]
fn huskys_hooks_run_in_a_tasks_worktree_and_doctor_says_where_they_do_not() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    add_husky(&app);
    let worktree = start_as_alice(&app, "A");
    assert_eq!(worktree.git(&["status", "--porcelain"]), "");
    worktree.write("a.txt", "1").commit("Do the work");
    worktree.try_git(&["push", "-q", "origin", "HEAD:main"]).code(1);
    app.run(&["doctor"]).says("active in").never_says("no hook");

    std::fs::remove_dir_all(worktree.path.join(".husky/_")).unwrap();
    for place in [&app, &worktree] {
        place
            .run(&["doctor"])
            .says(&format!("git runs no hook in {}", worktree.path.display()))
            .never_says("active in");
    }
}

#[test]
fn clones_can_share_one_folder_for_worktrees() {
    let world = World::new();
    let shop = project(&world, Transport::Embedded, &["A"], &json!({"verify": "true"}));
    let blog = world.folder("blog");
    shop.git(&["clone", "-q", ".", "../blog"]);
    blog.git(&["remote", "remove", "origin"]);
    shop.git(&["config", "--global", "delivery.worktrees", world.folder("all").path.to_str().unwrap()]);
    let worktrees = [&shop, &blog].map(|clone| approved(clone, "A"));
    assert_eq!(worktrees[0].path, world.path().join("all/a"));
    for (clone, worktree) in [&shop, &blog].into_iter().zip(&worktrees) {
        assert!(worktree.git(&["rev-parse", "--git-common-dir"]).starts_with(clone.path.to_str().unwrap()));
        clone.run(&["merge", "A"]).code(0);
        assert!(!worktree.path.exists());
    }
}

#[test]
fn a_copy_of_a_clone_leaves_the_originals_worktrees_alone() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let worktree = start_as_alice(&app, "A");
    assert!(app.command("cp").args(["-a", ".", "../copy"]).status().unwrap().success());
    world.folder("copy").run(&["retire", "A", "--archive"]).code(0);
    assert_eq!(worktree.git(&["branch", "--show-current"]), "task/a");
}

#[test]
fn a_clone_that_was_moved_says_how_to_get_its_worktrees_back() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let worktree = start_as_alice(&app, "A");
    std::fs::rename(&app.path, world.path().join("moved")).unwrap();
    let moved = world.folder("moved");
    moved.run(&["start", "A", "--worker", "alice"]).code(1).says("`git worktree repair`");
    moved.git(&["worktree", "repair"]);
    assert_eq!(start_as_alice(&moved, "A").path, worktree.path);
}

#[test]
fn a_worktree_that_is_handed_over_with_a_conflict_is_set_up_too() {
    let world = World::new();
    let policy = json!({"staleAfterCommits": 0, "setup": "! grep -q '<<<' README.md && touch ready"});
    let app = project(&world, Transport::Path, &["A"], &policy);
    let first = start_as_alice(&app, "A");
    first.write("README.md", "ours").git(&["commit", "-qam", "Reword it"]);
    first.json(&["release", "--note", "Half done"]);
    app.write("README.md", "theirs").publish("Reword it otherwise");

    app.run(&["start", "A", "--worker", "bob"]).code(2);
    let second = start(&app, &["A", "--worker", "bob"]);
    assert!(second.read("README.md").contains("<<<") && second.exists("ready"));
}

#[test]
fn a_setup_that_hangs_is_ended_at_the_policys_limit() {
    let world = World::new();
    let app = project(&world, Transport::Embedded, &["A"], &json!({"setup": "sleep 100", "verifyTimeout": 1}));
    app.run(&["start", "A", "--worker", "alice"]).code(1).says("`setup` timed out after 1 s");
}

#[test]
fn a_deleted_worktree_is_made_again_with_its_commits() {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A"], &json!({"setup": "echo run >> $HOME/setups"}));
    let worktree = start_as_alice(&app, "A");
    worktree.write("a.txt", "1").commit("Do the work");
    std::fs::remove_dir_all(&worktree.path).unwrap();
    assert_eq!(start_as_alice(&app, "A").path, worktree.path);
    assert_eq!(world.folder("home").read("setups"), "run\nrun\n");
    assert!(worktree.exists("a.txt"));
    worktree.json(&["submit"]);
}

#[test]
fn a_fleet_reviews_released_work_whose_worktree_was_deleted() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    // A fleet that is stopped during a review releases the submitted task.
    let home = world.folder("home");
    home.script("reviewer", "touch $HOME/reviewing; exec sleep 100");
    let reviewer = home.path.join("reviewer");
    let builder = "echo run >> $HOME/builds; echo 1 > a.txt";
    let first =
        app.spawn(&["fleet", "--run", "r", "--reviewer", reviewer.to_str().unwrap(), "--", "sh", "-c", builder]);
    crate::task::wait_until("the review begins", || home.exists("reviewing"));
    assert!(home.command("sh").args(["-c", &format!("kill -TERM {}", first.id())]).status().unwrap().success());
    Outcome::wait(first);

    std::fs::remove_dir_all(world.path().join("app.worktrees/a")).unwrap();
    fleet(&app, builder).code(0);
    assert_eq!(merges(&world.store(), "integration/r", "A"), 1);
    assert_eq!(home.read("builds"), "run\n");
}

#[test]
fn a_fleet_makes_a_deleted_worktree_again() {
    let world = World::new();
    let app = plain(&world, Transport::Path, &["A"]);
    let once = |name: &str| format!("if mkdir $HOME/{name} 2>/dev/null; then rm -rf \"$PWD\"; exit; fi");
    world.folder("home").script("reviewer", &format!("{}; echo Approved.", once("reviewed")));
    let reviewer = world.path().join("home/reviewer");
    let builder = format!("{}; echo 1 > a.txt", once("built"));
    app.run(&["fleet", "--run", "r", "--reviewer", reviewer.to_str().unwrap(), "--", "sh", "-c", &builder]).code(0);
    assert_eq!(merges(&world.store(), "integration/r", "A"), 1);
}

#[test]
fn a_project_that_is_itself_a_submodule_gets_its_files_and_keeps_its_own_hooks() {
    let world = World::new();
    let setup = json!({"setup": "mkdir .stubs; echo '*' > .stubs/.gitignore; git config core.hooksPath .stubs"});
    let origin = project(&world, Transport::Path, &["A", "B:A"], &setup);
    origin.write(".gitignore", ".env\n").write(".worktreeinclude", ".env\n").publish("List the files to copy");
    let outer = world.folder("outer");
    outer.git(&["init", "-q"]);
    outer.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", &origin.remote_url().unwrap(), "app"]);
    let app = outer.cd("app");
    app.write(".env", "PORT=80\n");
    fleet(&app, "cp .env $GIT_DELIVERY_TASK.txt").code(0);
    assert_eq!(world.store().git(&["show", "integration/r:B.txt"]), "PORT=80");
    assert_eq!(
        (app.git(&["status", "--short"]), app.try_git(&["config", "core.hooksPath"]).status),
        (String::new(), Some(1))
    );
}
