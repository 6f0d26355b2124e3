//! Installing beside other hooks, and uninstalling.

use std::os::unix::fs::symlink;

use git_delivery::OWN_PUSH_MARK;

use super::{CO_AUTHORED, hooked, project, token, try_commit};
use crate::support::{BINARY, Dir, Outcome, World};

/// Every hook's name, mode, link target and content.
fn listing(repo: &Dir) -> String {
    let script = "find .git/hooks* ! -type d | sort | while read -r f; do ls -l \"$f\"; cksum < \"$f\"; done";
    Outcome::wait(repo.command("sh").args(["-c", script]).spawn().unwrap()).code(0).stdout
}

fn states(repo: &Dir) -> Vec<String> {
    let status = repo.json(&["hooks", "status"]);
    status["hooks"].as_array().unwrap().iter().map(|hook| hook["state"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn existing_hooks_still_run_with_their_name_neighbours_arguments_and_input_and_come_back_exactly() {
    let world = World::new();
    let repo = project(&world);
    repo.script(".git/hooks/pre-push", ". \"$(dirname \"$0\")/helper.sh\"; { echo \"$1\"; cat; } >> ../log");
    repo.write(".git/hooks/helper.sh", "basename \"$0\" >> ../log");
    repo.script("scripts/check", "").write("scripts/check", "tail -n 1 \"$1\" >> ../log # and no first line");
    symlink("../../scripts/check", repo.path.join(".git/hooks/commit-msg")).unwrap();
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1 # not executable, so never run\n");
    let before = listing(&repo);

    let installs: Vec<_> = (0..4).map(|_| repo.spawn(&["hooks", "install"])).collect();
    installs.into_iter().for_each(|child| drop(Outcome::wait(child).code(0).says("allowTrailers")));
    assert_eq!(states(&repo), ["installed"; 3]);
    try_commit(&repo, &["-m", "Work"]).code(0);
    repo.git(&["push", "-q", "origin", "work"]);
    let head = repo.rev("HEAD").unwrap();
    let line = format!("refs/heads/work {head} refs/heads/work {}", "0".repeat(40));
    assert_eq!(repo.read("../log"), format!("Work\npre-push\norigin\n{line}\n"));
    repo.with_env(OWN_PUSH_MARK, "1").git(&["push", "-q", "origin", "work:own"]);
    assert!(repo.read("../log").contains("refs/heads/own"));

    for _ in 0..2 {
        repo.run(&["hooks", "uninstall"]).code(0);
        assert_eq!(listing(&repo), before);
    }
    assert_eq!(states(&repo), ["missing"; 3]);
}

#[test]
fn an_earlier_hook_can_refuse_and_what_it_adds_is_checked() {
    let world = World::new();
    let repo = project(&world);
    repo.script(".git/hooks/commit-msg", "grep -q WIP \"$1\" && exit 3; printf '\\nMade-with: Cursor\\n' >> \"$1\"");
    repo.script(".git/hooks/pre-push", "touch ../uploaded");
    repo.run(&["hooks", "install"]).code(0);
    try_commit(&repo, &["-m", "WIP"]).code(1).never_says("[trailers]");
    try_commit(&repo, &["-m", "Work"]).code(1).says("[trailers]");
    repo.write("key", token('a')).commit("Leak");
    repo.try_git(&["push", "origin", "work"]).code(1);
    assert!(!repo.exists("../uploaded"));
}

#[test]
fn no_hook_is_lost_when_another_tool_overwrites_the_shim() {
    let world = World::new();
    let repo = project(&world);
    repo.script(".git/hooks/pre-commit", "echo first").run(&["hooks", "install"]).code(0);
    repo.script(".git/hooks/pre-commit", "echo second");
    assert_eq!(states(&repo), ["installed", "missing", "installed"]);
    repo.run(&["hooks", "install"]).code(0);
    try_commit(&repo, &["-m", "Work"]).code(0).says("second");
    repo.run(&["hooks", "uninstall"]).code(0).says("pre-commit.1");
    assert!(repo.read(".git/hooks/pre-commit").contains("second"));
    assert!(repo.read(".git/hooks.before-delivery/pre-commit.1").contains("first"));
}

#[test]
fn a_shared_or_managed_hooks_folder_is_left_alone_and_the_printed_lines_work() {
    for (scope, folder) in [("--global", "~/hooks"), ("--local", ".husky/_")] {
        let world = World::new();
        let repo = project(&world);
        repo.git(&["config", scope, "core.hooksPath", folder]);
        let refusal = repo.run(&["hooks", "install"]).code(2).says("core.hooksPath").stderr;
        let folder = folder.replace('~', "../home");
        assert!(!repo.exists(&folder) && !repo.exists(".git/hooks"));
        for (name, line) in refusal.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(": ")) {
            repo.script(&format!("{folder}/{name}"), &format!("{line}\ntrue"));
        }
        assert_eq!(states(&repo), ["called"; 3]);
        repo.run(&["hooks", "install"]).code(0);
        try_commit(&repo, &["-m", CO_AUTHORED]).code(1).says("[trailers]");
        repo.commit(CO_AUTHORED);
        repo.try_git(&["push", "origin", "work"]).code(1).says("[trailers]");
    }
}

#[test]
fn the_shim_finds_the_binary_by_its_path_then_on_path_and_else_fails_loudly() {
    let world = World::new();
    let repo = hooked(&world);
    let without = repo.with_env("PATH", &repo.git(&["--exec-path"]));
    try_commit(&without, &["-m", CO_AUTHORED]).code(1).says("[trailers]");

    let copy = world.folder("it's a folder").path.join("git-delivery");
    Outcome::wait(repo.command("cp").arg(BINARY).arg(&copy).spawn().unwrap()).code(0);
    Outcome::wait(repo.command(copy.to_str().unwrap()).args(["hooks", "install"]).spawn().unwrap()).code(0);
    try_commit(&without, &["-m", "Work"]).code(0);
    std::fs::remove_file(copy).unwrap();
    try_commit(&repo, &["-m", CO_AUTHORED]).code(1).says("[trailers]");
    try_commit(&without, &["-m", "Work"]).code(1).says("cannot find git-delivery");
    assert_eq!(states(&repo), ["outdated"; 3]);
}

#[test]
fn a_line_that_the_user_adds_to_a_shim_outlasts_an_install_and_is_kept_by_an_uninstall() {
    let world = World::new();
    let repo = hooked(&world);
    let shim = repo.read(".git/hooks/pre-commit").replacen("program=", "echo my-lint\nprogram=/moved", 1);
    repo.write(".git/hooks/pre-commit", shim).json(&["hooks", "install"]);
    assert_eq!(states(&repo), ["installed"; 3]);
    assert!(!repo.read(".git/hooks/pre-commit").contains("/moved"));
    try_commit(&repo.write("a.txt", "a").clone(), &["-m", "Add it"]).code(0).says("my-lint");
    repo.run(&["doctor"]).says("pre-commit has lines that somebody added");
    let kept = repo.json(&["hooks", "uninstall"])["kept"].take();
    assert_eq!(kept.as_array().unwrap().len(), 1);
    assert!(repo.read(kept[0].as_str().unwrap()).contains("my-lint"));
}
