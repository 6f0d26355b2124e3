//! Beside the real pre-commit and lefthook. `.ci/checks/hook-managers` installs them and runs these.

use super::{CO_AUTHORED, project, token, try_commit};
use crate::support::{Dir, Outcome, World};

const ALL_TYPES: [&str; 4] = ["install", "-tpre-commit", "-tcommit-msg", "-tpre-push"];

#[track_caller]
fn tool(repo: &Dir, program: &str, args: &[&str]) {
    Outcome::wait(repo.command(program).args(args).spawn().unwrap()).code(0);
}

/// Each of the three hooks passes what is clean and refuses what is not.
#[track_caller]
fn assert_guarded(repo: &Dir) {
    try_commit(repo, &["-m", "Work"]).code(0);
    repo.git(&["push", "-q", "origin", "work"]);
    try_commit(repo, &["-m", CO_AUTHORED]).code(1).says("[trailers]");
    try_commit(repo.write("key", token('a')), &["-m", "Leak"]).code(1).says("[secrets]");
    repo.commit("Leak");
    repo.try_git(&["push", "origin", "work"]).code(1).says("[secrets]");
    repo.git(&["reset", "-q", "--hard", "HEAD~"]);
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_runs_the_shipped_hook_definitions() {
    let world = World::new();
    let source = world.repo("source");
    let rev = source.write(".pre-commit-hooks.yaml", include_str!("../../../.pre-commit-hooks.yaml")).commit("Ship");
    let hooks = "[{id: git-delivery-pre-commit}, {id: git-delivery-commit-msg}, {id: git-delivery-pre-push}]";
    let repo = project(&world);
    repo.write(
        ".pre-commit-config.yaml",
        format!("repos: [{{repo: '{}', rev: '{rev}', hooks: {hooks}}}]", source.path.display()),
    );
    tool(&repo, "pre-commit", &ALL_TYPES);
    assert_guarded(&repo);
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_and_the_shims_both_run_once_whichever_is_installed_last() {
    for order in [&["theirs", "ours"][..], &["ours", "theirs"], &["theirs", "ours", "theirs", "ours"]] {
        let world = World::new();
        let repo = project(&world);
        let hook = "{id: log, name: log, entry: sh -c 'echo ran >> ../log', language: system, always_run: true, stages: [pre-commit]}";
        repo.write(".pre-commit-config.yaml", format!("repos: [{{repo: local, hooks: [{hook}]}}]"));
        for step in order {
            if *step == "ours" {
                drop(repo.run(&["hooks", "install"]).code(0))
            } else {
                tool(&repo, "pre-commit", &ALL_TYPES)
            }
        }
        try_commit(&repo, &["-m", "First"]).code(0);
        assert_eq!(repo.read("../log"), "ran\n", "{order:?}");
        assert_guarded(&repo);
        repo.run(&["hooks", "uninstall"]).code(0);
        try_commit(repo.write("../log", ""), &["-m", CO_AUTHORED]).code(0);
        assert_eq!(repo.read("../log"), "ran\n", "{order:?}");
    }
}

#[test]
#[ignore = "needs lefthook"]
fn lefthook_runs_the_configuration_in_the_manual() {
    let world = World::new();
    let repo = project(&world);
    let manual = include_str!("../../../docs/hooks.md");
    repo.write("lefthook.yml", manual.split_once("# lefthook.yml\n").unwrap().1.split("```").next().unwrap());
    tool(&repo, "lefthook", &["install"]);
    assert_guarded(&repo);
}

#[test]
#[ignore = "needs lefthook"]
fn lefthooks_own_hooks_still_run_behind_the_shims_with_their_input() {
    let world = World::new();
    let repo = project(&world);
    repo.write("lefthook.yml", "pre-push: {commands: {log: {run: cat >> ../log, use_stdin: true}}}\n");
    tool(&repo, "lefthook", &["install"]);
    repo.run(&["hooks", "install"]).code(0);
    assert_guarded(&repo);
    assert!(repo.read("../log").starts_with("refs/heads/work "));
}
