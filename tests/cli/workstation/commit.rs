//! The hooks under a real `git commit`.

use serde_json::json;

use super::{BOT, CO_AUTHORED, hooked, set_rules, token, try_commit};
use crate::support::{Transport, World, graph};

#[test]
fn a_commit_is_refused_for_its_message_its_author_or_its_files_in_every_worktree() {
    let world = World::new();
    let repo = hooked(&world);
    repo.git(&["worktree", "add", "-q", "../linked"]);
    for place in [repo.clone(), world.folder("linked")] {
        try_commit(&place, &["-m", "Generated with protoc"]).code(0);
        let head = place.rev("HEAD");
        try_commit(&place, &["-m", CO_AUTHORED]).code(1).says("message:3: [trailers]");
        try_commit(&place, &[BOT, "-m", "Work"]).code(1).says("[author]");
        place.write("sub/key.txt", token('a'));
        try_commit(&place.cd("sub"), &["-m", "Work"]).code(1).says("sub/key.txt:1").never_says("ghp_");
        assert_eq!(place.rev("HEAD"), head);
    }
}

#[test]
fn the_index_being_committed_is_what_counts() {
    let world = World::new();
    let repo = hooked(&world);
    repo.write("README.md", token('a'));
    repo.try_git(&["commit", "-q", "--allow-empty", "-m", "Nothing is staged"]).code(0);
    repo.try_git(&["commit", "-qam", "All"]).code(1).says("README.md:1");
    repo.try_git(&["commit", "-qm", "Only", "README.md"]).code(1).says("README.md:1");
    repo.git(&["add", "README.md"]);
    repo.write("README.md", "Clean again, but not staged.\n");
    repo.try_git(&["commit", "-qm", "Staged"]).code(1).says("README.md:1");
    repo.write("README.md", "a\0b").try_git(&["commit", "-qam", "All"]).code(1).says("[nulBytes]");
    repo.write(".gitattributes", "*.md binary\n").git(&["add", ".gitattributes"]);
    repo.try_git(&["commit", "-qam", "All"]).code(0);
}

#[test]
fn split_and_sparse_indexes_and_files_only_meant_to_be_added_are_read_rightly() {
    let setups: [&[&str]; 4] = [
        &["update-index", "--split-index"],
        &["update-index", "--index-version=4"],
        &["sparse-checkout", "set", "--sparse-index", "src"],
        &["add", "--intent-to-add", ".env"],
    ];
    for setup in setups {
        let world = World::new();
        let repo = hooked(&world);
        repo.write(".env", "A=1").git(setup);
        for (content, code) in [("clean".to_owned(), 0), (token('a'), 1)] {
            repo.write("src/file", content).git(&["add", "src"]);
            repo.run(&["hooks", "run", "pre-commit"]).code(code * 2);
            repo.try_git(&["commit", "-qm", "Work"]).code(code).never_says(".env");
        }
    }
}

#[test]
fn the_first_commit_of_a_repository_is_checked_in_every_storage_format() {
    let world = World::new();
    for (name, format) in [("sha1", "-q"), ("sha256", "--object-format=sha256"), ("reftable", "--ref-format=reftable")]
    {
        let repo = world.folder(name);
        if repo.try_git(&["init", format]).status != Some(0) && name == "reftable" {
            continue; // Before git 2.45.
        }
        repo.run(&["hooks", "install"]).code(0);
        try_commit(repo.write(".env", "A=1"), &["-m", "Start"]).code(1).says("[paths]");
        repo.git(&["mv", ".env", "settings"]);
        try_commit(&repo, &["-m", "Start"]).code(0).never_says("warning");
        repo.run(&["hygiene", "HEAD"]).code(0).says("1 commit");
    }
}

#[test]
fn the_message_is_judged_as_git_will_store_it() {
    let world = World::new();
    let repo = hooked(&world);
    let comment = format!("Work\n\n# {}\n", token('a'));
    try_commit(&repo, &["-m", &comment]).code(1).says("message:3: [secrets]");
    let edited = repo.with_env("GIT_EDITOR", "true");
    try_commit(&edited, &["-e", "-m", &comment]).code(0);
    try_commit(&repo, &["-m", &format!("Work\n# {0} >8 {0}\n{CO_AUTHORED}", "-".repeat(24))]).code(1);
    for mark in ["#", ";", "auto"] {
        repo.git(&["config", "core.commentChar", mark]);
        repo.write("guide.md", format!("{mark}\nCo-authored-by: is refused\n"));
        try_commit(&edited, &["-e", "-v", "-m", "Write the guide"]).code(0);
        try_commit(&edited, &["-e", "-v", "-m", CO_AUTHORED]).code(1);
    }
    repo.git(&["config", "core.commentChar", ";"]);
    try_commit(&edited, &["-e", "-m", &comment]).code(1);
    repo.write("../latin1", b"Caf\xe9\r\n\r\nMade-with: Cursor\r\n");
    try_commit(&repo, &["-F", "../latin1"]).code(1).says("message:3");
}

#[test]
fn finishing_a_merge_does_not_answer_for_the_other_side() {
    let world = World::new();
    let repo = hooked(&world);
    repo.write(".env", token('a')).publish("Old history");
    repo.git(&["switch", "-q", "-c", "side", "main"]);
    repo.write("side.txt", "side").commit("Side");
    repo.git(&["merge", "-q", "--no-commit", "work"]);
    try_commit(repo.write("side.txt", token('b')), &["-m", "Merge"]).code(1).says("1 fault");
    try_commit(repo.write("side.txt", "both"), &["-m", "Merge"]).code(0);
}

#[test]
fn the_policy_is_read_as_last_fetched_with_no_remote_in_reach() {
    let world = World::new();
    let repo = world.project(Transport::Daemon, &graph(&["A"]));
    repo.run(&["hooks", "install"]).code(0);
    set_rules(&world.peer(&repo, "other"), json!({"trailers": "warn"}));
    try_commit(&repo, &["-m", CO_AUTHORED]).code(1);
    repo.git(&["fetch", "-q"]);
    std::fs::remove_dir_all(world.store().path).unwrap();
    try_commit(&repo, &["-m", CO_AUTHORED]).code(0).says("warning: message:3");
}

#[test]
fn a_broken_policy_leaves_the_default_rules_so_that_its_repair_can_be_committed() {
    let world = World::new();
    let repo = hooked(&world);
    set_rules(&repo, json!({"trailer": "off"}));
    try_commit(&repo, &["-m", CO_AUTHORED]).code(1);
    try_commit(&repo, &["-m", "Repair the policy"]).code(0).says("default rules").says("did you mean `trailers`");
}
