//! Each rule, through `hygiene`.

use serde_json::json;

use super::{CO_AUTHORED, commit_as_bot, project, set_rules, token, try_commit};
use crate::support::{Dir, Outcome, World};

fn check(repo: &Dir) -> Outcome {
    repo.run(&["hygiene"])
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_refusal_names_commit_rule_place_and_fix_but_never_the_secret() {
    let world = World::new();
    let repo = project(&world);
    check(&repo).code(0).says("0 commits");
    let leaked = repo.write("src/a.rs", format!("\nlet key = \"{}\";\n", token('a'))).commit("Add a key");
    repo.write("src/a.rs", "").commit(&format!("Remove {}", token('b')));
    let place = format!("src/a.rs:2: [secrets] a GitHub token in commit {}; remove it", &leaked[..10]);
    check(&repo).code(2).says(&place).says("message:1: [secrets]").never_says("ghp_");
    let error = repo.run(&["hygiene", "main..HEAD", "--json"]).code(2).never_says("ghp_").json();
    assert_eq!(error["error"]["problems"].as_array().unwrap().len(), 2);
    repo.run(&["hygiene", "main"]).code(0).says("2 commits");
    repo.run(&["hygiene", "nowhere..HEAD"]).code(1).says("not a range");
    repo.run(&["hygiene", "HEAD:README.md"]).code(1).says("not a range");
}

#[test]
fn a_test_value_is_allowed_by_fingerprint_or_by_path_and_only_from_the_default_branch() {
    let world = World::new();
    let repo = project(&world);
    repo.write("one.txt", token('a')).commit("Add a value");
    let refusal = check(&repo).code(2).stderr;
    let rules = json!({"allowSecrets": [refusal.split('"').nth(1).unwrap()], "allowSecretsIn": ["tests/keys/"]});
    repo.write_json(".delivery/policy.json", &json!({ "hygiene": rules })).commit("Loosen my own rules");
    check(&repo).code(2);
    set_rules(&repo, rules);
    repo.write("two.txt", token('a')).write("tests/keys/deep/key", token('b')).commit("Add test values");
    check(&repo).code(0);
    repo.write("tests/other", token('b')).commit("Add a real one");
    check(&repo).code(2).says("tests/other:1");
}

#[test]
fn a_secret_in_place_of_a_fingerprint_is_an_error_that_does_not_repeat_it() {
    let world = World::new();
    let repo = project(&world);
    set_rules(&repo, json!({"allowSecrets": [token('a')], "maintainers": ["alice"]}));
    check(&repo).code(1).says("hygiene.allowSecrets").says("`alice` is not one address").never_says("ghp_");
}

#[test]
fn faults_that_a_file_already_had_do_not_count_when_it_is_edited_or_moved() {
    let world = World::new();
    let repo = project(&world);
    repo.write("old.txt", format!("{}\n\0\n", token('a'))).write("moves.txt", token('b')).publish("Old history");
    repo.git(&["rm", "-q", "moves.txt"]);
    repo.write("old.txt", format!("more\n{}\n\0\n", token('a')))
        .write("moved.txt", token('b') + "\nmore")
        .commit("Edit");
    check(&repo).code(0);
    repo.write("old.txt", format!("{}\n{}\n", token('a'), token('c'))).commit("Add another");
    check(&repo).code(2).says("1 fault").says("old.txt:2");
}

#[test]
fn nul_bytes_are_refused_in_text_and_allowed_in_binary_files() {
    let world = World::new();
    let repo = project(&world);
    repo.write(".gitattributes", "* text=auto\n*.golden.txt binary\n").write("a/.gitattributes", "/b/*.json -text\n");
    repo.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").write("tool", b"\x7fELF\x02\x01\0\0\0\0");
    repo.write("out.golden.txt", "a\0b").write("a/b/c.json", "a\0b").commit("Add binary files");
    check(&repo).code(0);
    repo.write("main.RS", "fn main() {}\n\0")
        .write("b/c.json", "\0\0\0")
        .write("Makefile", "all:\n\techo done\n\0\0\0\0\0");
    repo.write("notes", utf16(&format!("\u{feff}{}", token('a')))).write("bare.ps1", utf16("echo")).commit("Add text");
    let outcome =
        check(&repo).code(2).says("6 faults").says("main.RS:2: [nulBytes]").says("b/c.json:1").says("Makefile:3");
    assert_eq!(outcome.says("notes:1: [secrets]").stderr.matches("saved as UTF-16").count(), 2);
}

#[test]
fn forbidden_paths_add_to_the_built_in_ones_and_can_be_deleted() {
    let world = World::new();
    let repo = project(&world);
    repo.write("old/.env", "A=1");
    set_rules(&repo, json!({"forbiddenPaths": ["state/", "*.pid", "!.env.ci"]}));
    repo.git(&["rm", "-q", "old/.env"]);
    repo.write(".env.example", "A=").write(".env.ci", "B=").write("src/state", "a file").commit("Fine");
    check(&repo).code(0);
    repo.write("web/.ENV", "").write(".env.local", "").write("x/state/y/z", "").write("a b.pid", "").commit("Not fine");
    check(&repo).code(2).says("4 faults").says("git rm --cached -- 'a b.pid'");
}

#[test]
fn an_oversized_commit_is_a_warning_and_each_rule_has_a_level() {
    let world = World::new();
    let repo = project(&world);
    repo.write("large.txt", "0123456789".repeat(500_001)).commit("Add a large file");
    check(&repo).code(0).says("warning: commit: [size] 5000010 bytes");
    set_rules(&repo, json!({"trailers": "warn", "author": "off", "size": "refuse", "maxFiles": 1}));
    commit_as_bot(&repo, CO_AUTHORED);
    assert_eq!(repo.json(&["hygiene"])["warnings"].as_array().unwrap().len(), 1);
    repo.write("a", "a").write("b", "b").commit("Add two");
    check(&repo).code(2).says("[size] 2 files");
}

#[test]
fn the_policy_allows_given_trailers_and_refuses_others() {
    let world = World::new();
    let repo = project(&world);
    set_rules(
        &repo,
        json!({"allowTrailers": ["assisted-by", "Co-authored-by: Pair <pair@"], "refuseTrailers": ["Ticket:"]}),
    );
    repo.commit("Work\n\nAssisted-by: a model\nCo-authored-by: Pair <pair@example.com>");
    check(&repo).code(0);
    repo.commit(&format!("{CO_AUTHORED}\nticket: 7"));
    check(&repo).code(2).says("message:3: [trailers]").says("message:4").says("git delivery normalize");
}

#[test]
fn the_author_is_not_an_agent_or_else_is_on_the_list() {
    let world = World::new();
    let repo = project(&world);
    for author in ["Claude Martin <claude@anthropic.com>", "git-delivery <git-delivery@localhost>"] {
        try_commit(&repo, &["--author", author, "-m", "Work"]).code(0);
    }
    check(&repo).code(0);
    commit_as_bot(&repo, "Work");
    check(&repo).code(2).says("1 fault").says("is a bot or an agent");
    set_rules(&repo, json!({"maintainers": ["M <MAINTAINER@example.com>", "noreply@anthropic.com"]}));
    commit_as_bot(&repo, "Listed");
    repo.commit("Listed too");
    try_commit(&repo, &["--author=Stranger <stranger@example.com>", "-m", "Work"]).code(0);
    check(&repo).code(2).says("1 fault").says("Stranger");
}

#[test]
fn a_merge_answers_only_for_what_it_adds_itself() {
    let world = World::new();
    let repo = project(&world);
    repo.write(".env", token('a')).publish("Old history");
    repo.git(&["switch", "-q", "-c", "side", "main"]);
    repo.write("side.txt", "side").commit("Side");
    repo.git(&["merge", "-q", "--no-edit", "work"]);
    check(&repo).code(0).says("2 commits");
    repo.write("side.txt", token('b'));
    try_commit(&repo, &["--amend", "--no-edit"]).code(0);
    check(&repo).code(2).says("1 fault").says("side.txt");
}

#[test]
fn a_work_repository_is_held_to_the_policy_of_its_plan() {
    let world = World::new();
    set_rules(&project(&world), json!({"forbiddenPaths": ["*.log"]}));
    let work = world.repo("service");
    work.git(&["config", "delivery.plan", "../app"]);
    work.git(&["switch", "-q", "-c", "work"]);
    work.run(&["hooks", "install"]).code(0).says("*.log");
    try_commit(work.write("run.log", ""), &["-m", "Work"]).code(1).says("[paths]");
    work.commit("Work");
    check(&work).code(2).says("1 fault");
}

#[test]
fn a_replaced_commit_is_judged_as_it_would_be_pushed() {
    let world = World::new();
    let repo = project(&world);
    let clean = repo.commit("Clean");
    repo.git(&["reset", "-q", "--hard", "main"]);
    repo.git(&["replace", &commit_as_bot(&repo, "Work"), &clean]);
    check(&repo).code(2).says("[author]");
}

#[test]
fn a_shallow_clone_is_checked_above_its_edge_and_refused_at_it() {
    let world = World::new();
    let url = format!("file://{}", project(&world).remote_url().unwrap());
    let clone = world.folder("shallow");
    clone.git(&["clone", "-q", "--depth=1", &url, "."]);
    commit_as_bot(&clone, "Work");
    check(&clone).code(2).says("1 fault");
    clone.run(&["hygiene", "HEAD"]).code(1).says("--unshallow");
}
