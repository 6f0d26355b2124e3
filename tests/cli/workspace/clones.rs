//! Shallow, partial and sparse clones do everything that a full one does.

use super::*;

/// Starts, syncs, merges, runs a fleet and promotes, each time in a clone made with `flags` that is a commit behind.
fn lives_a_whole_life(flags: &[&str]) {
    let world = World::new();
    let app = project(&world, Transport::Path, &["A", "B", "C"], &json!({"verify": "test -e src/deep/file"}));
    world.store().git(&["config", "uploadpack.allowFilter", "true"]);
    world.store().git(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
    app.git(&["config", "--global", "protocol.version", "2"]);
    let move_main = |name: &str| app.write("src/deep/file", name).publish("Move on");
    let clone = |name: &str| {
        let url = format!("file://{}", app.remote_url().unwrap());
        world.folder("").git(&[&["clone", "-q"], flags, &[&url, name]].concat());
        move_main(name);
        world.folder(name)
    };
    move_main("first");

    let builder = clone("builder");
    let worktree = start_as_alice(&builder, "A");
    worktree.write("a.txt", "1").commit("Begin");
    move_main("meanwhile");
    worktree.run(&["sync"]).code(0);
    finish(&builder, &worktree, "A");
    move_main("later");
    clone("merger").run(&["merge", "A"]).code(0);
    builder.run(&["retire", "--merged"]).code(0).says("Retired");

    let script = "mkdir -p src/new; echo 1 > src/new/$GIT_DELIVERY_TASK";
    fleet(&clone("fleet"), script).code(0);
    move_main("after the fleet");
    clone("promoter").run(&["run", "promote", "--run", "r"]).code(0);
    assert_eq!(["A", "B", "C"].map(|id| merges(&world.store(), "main", id)), [1, 1, 1]);
}

#[test]
fn a_clone_of_depth_one() {
    lives_a_whole_life(&["--depth=1"]);
}

#[test]
fn a_treeless_clone() {
    lives_a_whole_life(&["--filter=tree:0"]);
}

#[test]
fn a_sparse_blobless_clone() {
    lives_a_whole_life(&["--filter=blob:none", "--sparse"]);
}

#[test]
fn a_clone_that_was_moved_with_its_worktrees_still_has_their_work() {
    let world = World::new();
    start_as_alice(&plain(&world, Transport::Embedded, &["A"]), "A").write("draft.txt", "uncommitted");
    let parent = world.folder("elsewhere");
    for name in ["app", "app.worktrees"] {
        std::fs::rename(world.path().join(name), parent.path.join(name)).unwrap();
    }
    let worktree = start_as_alice(&parent.cd("app"), "A");
    assert_eq!(worktree.git(&["status", "--short"]), "?? draft.txt");
}

#[test]
fn a_new_clone_leaves_alone_the_worktree_of_the_one_that_it_replaced() {
    let world = World::new();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let left = start_as_alice(&app, "A");
    left.write("draft.txt", "uncommitted");
    std::fs::remove_dir_all(&app.path).unwrap();
    let app = plain(&world, Transport::Embedded, &["A"]);
    let [first, again] = [(); 2].map(|()| start_as_alice(&app, "A"));
    assert_eq!((first.exists("draft.txt"), again.path), (false, first.path));
    assert_eq!(left.read("draft.txt"), "uncommitted");
}

#[test]
fn in_a_bare_clone_the_worktree_of_its_own_branch_is_the_users_checkout() {
    let world = World::new();
    let app =
        project(&world, Transport::Path, &["A"], &json!({"setup": "echo $GIT_DELIVERY_CHECKOUT > $HOME/checkout"}));
    app.write(".gitignore", "local.conf\n").write(".worktreeinclude", "local.conf\n").publish("Include it");
    world.folder("").git(&["clone", "-q", "--bare", &app.remote_url().unwrap(), "work/.bare"]);
    world.folder("work/.bare").git(&["worktree", "add", "-q", "../main", "main"]);
    let checkout = world.folder("work/main");
    assert_eq!(start_as_alice(checkout.write("local.conf", "mine"), "A").read("local.conf"), "mine");
    assert_eq!(world.folder("home").read("checkout").trim(), checkout.path.to_str().unwrap());
}

#[test]
fn an_address_that_git_includes_by_way_of_a_link_is_ours_too() {
    let world = World::new();
    let (app, home) = (plain(&world, Transport::Embedded, &["A"]), world.folder("home"));
    link(&home, "work", world.path().to_str().unwrap());
    home.write("work.conf", "[user]\nemail = maintainer@work.example\n");
    app.git(&["config", "--global", "includeIf.gitdir:~/work/.path", "~/work.conf"]);
    let linked = app.with_env("PWD", home.path.join("work/app").to_str().unwrap());
    assert_eq!(linked.git(&["config", "user.email"]), "maintainer@work.example");
    linked.json(&["claim", "A", "--worker", "alice"]);
    assert_eq!(app.git(&["log", "-1", "--format=%ae", "claims/a"]), "maintainer@work.example");
}
