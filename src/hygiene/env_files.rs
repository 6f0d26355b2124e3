//! The secrets in the `.env` files of the user's checkout and of the worktree at hand, and in the other settings that
//! `.worktreeinclude` hands to agents.
//!
//! Every command reads those at the top. Searching the folders below takes too long for that, so the ones that have such
//! files are noted whenever agents are about to get at them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::environment::{self, secrets_of};
use super::local_files::is_literal;
use crate::base::Result;
use crate::exec::files;
use crate::git::{Git, Repo};
use crate::local::Binding;

/// The endings of the files that hold only placeholders.
const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];

fn folders_note(repo: &Repo) -> PathBuf {
    repo.state_dir().join("env-folders.json")
}

/// The endings of the included files that are read for secrets. In code, only a quoted value is one.
const DATA_ENDINGS: [&str; 10] = ["yml", "yaml", "json", "toml", "ini", "cfg", "conf", "properties", "tfvars", "npmrc"];
const CODE_ENDINGS: [&str; 5] = ["py", "js", "ts", "rb", "php"];
/// A larger file holds data, and every command would pay for reading it.
const MAX_SETTINGS_BYTES: u64 = 64 << 10;

fn settings_note(repo: &Repo) -> PathBuf {
    repo.state_dir().join("included-settings.json")
}

/// Notes those of the `included` files that give a secret its value.
pub fn find_included_settings(repo: &Repo, included: &[String]) -> Result<()> {
    let found = included.iter().filter(|path| !secrets_of_settings(repo, path).is_empty());
    let found: Vec<&String> = found.collect();
    if found.is_empty() { files::remove(&settings_note(repo)) } else { files::write_json(&settings_note(repo), &found) }
}

/// Those of the checkout's file at `path`, on lines such as `name: value` and `"name" = "value",`.
fn secrets_of_settings(repo: &Repo, path: &str) -> Vec<String> {
    let ending = path.rsplit('.').next().unwrap_or_default();
    let (is_code, path) = (CODE_ENDINGS.contains(&ending), repo.users_folder().join(path));
    let is_small = || path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SETTINGS_BYTES);
    if !(is_code || DATA_ENDINGS.contains(&ending)) || !is_small() {
        return Vec::new();
    }
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let settings = text.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(|line| {
        let (name, value) =
            line.split_once('=').filter(|(name, _)| !name.contains(": ")).or_else(|| line.split_once(':'))?;
        let (name, value) = (name.trim_matches([' ', '\t', '"', '\'', '-']), value.trim());
        // Data is full of things that are called just `key`.
        (name != "key" && (!is_code || value.starts_with(['"', '\'']))).then(|| (name, unquote(value)))
    });
    let values = settings.flat_map(|(name, value)| secrets_of(name, value));
    values.filter(|value| is_literal(value) && !is_made_up(value)).collect()
}

fn noted_folders(repo: &Repo) -> Vec<String> {
    files::read_json(&folders_note(repo)).ok().flatten().unwrap_or_default()
}

/// Notes the folders of the user's checkout that have uncommitted `.env` files. Of a folder with nothing committed in it,
/// which may be full of dependencies, only the top is searched, and the folders of the files that are `included`.
pub fn find_env_files(repo: &Repo, included: &[String]) -> Result<()> {
    let Some(checkout) = repo.users_checkout() else { return Ok(()) };
    let uncommitted = Git::at(checkout).args(["ls-files", "-z", "--modified", "--others", "--directory"]).fields()?;
    let noted = noted_folders(repo);
    let paths = uncommitted.iter().chain(included).chain(&noted);
    let folders: BTreeSet<&str> = paths.filter_map(|path| Some(&path[..=path.rfind('/')?])).collect();
    let folders: Vec<&str> =
        folders.into_iter().filter(|folder| !env_files_in(&checkout.join(folder)).is_empty()).collect();
    if folders == noted { Ok(()) } else { files::write_json(&folders_note(repo), &folders) }
}

/// From now on, the secrets in these files are screened too, and those at the top of `repo` if it is another worktree.
/// A value that a committed file has is no secret, though it was copied into `.env`.
pub fn read_env_files(repo: &Repo) {
    let mut checkout = Values::default();
    for folder in noted_folders(repo).iter().map(String::as_str).chain([""]) {
        checkout.read(repo, repo.users_folder(), folder);
    }
    let included: Vec<String> = files::read_json(&settings_note(repo)).ok().flatten().unwrap_or_default();
    checkout.private.extend(included.iter().flat_map(|path| secrets_of_settings(repo, path)));
    let mut worktree = Values::default();
    if let Some(workdir) = repo.workdir().filter(|workdir| *workdir != repo.users_folder()) {
        // Work comes from the task's earlier worktrees, and `setup` may have given each its own secrets.
        let earlier = Binding::read(repo).ok().flatten().and_then(|own| own.earlier(repo).ok());
        earlier.iter().flatten().for_each(|(path, _)| worktree.read(repo, path, ""));
        worktree.read(repo, workdir, "");
    }
    worktree.private.retain(|value| !is_made_up(value));
    // Agents write a new template and copy it to `.env`. That makes none of the checkout's values public.
    let of_worktree = worktree.private.difference(&worktree.shared);
    let is_public = |value: &&String| checkout.committed.contains(*value) || worktree.committed.contains(*value);
    environment::learn(checkout.private.iter().chain(of_worktree).filter(|value| !is_public(value)).cloned());
}

/// Whether `value` is such as agents invent for the tests that they write, like `test-secret-key`.
fn is_made_up(value: &str) -> bool {
    const SIGNS: [&str; 10] =
        ["test", "dev", "example", "dummy", "fake", "mock", "change", "your", "secret", "password"];
    let value = value.to_ascii_lowercase();
    // Generated keys can have such a word too, as in `sk_test_…`, but their digits and letters alternate.
    let digits_then_letters =
        value.as_bytes().windows(2).filter(|it| it[0].is_ascii_digit() && it[1].is_ascii_alphabetic());
    SIGNS.iter().any(|sign| value.contains(sign)) && digits_then_letters.count() < 2
}

/// What looks secret in the `.env` files of one worktree.
#[derive(Default)]
struct Values {
    private: BTreeSet<String>,
    /// In templates and tracked files as they are on disk. The user may be about to commit a new placeholder.
    shared: BTreeSet<String>,
    /// In the user's own commit, since a task's branch may be just what leaks a value.
    committed: BTreeSet<String>,
}

impl Values {
    fn read(&mut self, repo: &Repo, top: &Path, folder: &str) {
        for name in env_files_in(&top.join(folder)) {
            let path = format!("{folder}{name}");
            let committed = repo.ref_target("main-worktree/HEAD").and_then(|head| repo.file(head, &path).ok()?);
            let is_template = TEMPLATES.iter().any(|ending| name.trim_end_matches(".env").ends_with(ending));
            let is_shared = is_template || (name != ".env" && committed.is_some());
            let on_disk = secrets_in(&std::fs::read(top.join(path)).unwrap_or_default());
            if is_shared {
                self.shared.extend(on_disk)
            } else {
                self.private.extend(on_disk)
            }
            self.committed.extend(secrets_in(&committed.unwrap_or_default()));
        }
    }
}

/// The names of the files such as `.env.local` and `prod.env` in `folder`.
fn env_files_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    // A password manager may put a pipe there, which would ask the user at each read.
    names.filter(|name| (name.starts_with(".env") || name.ends_with(".env")) && folder.join(name).is_file()).collect()
}

fn secrets_in(file: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(file);
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
    let settings = lines.filter_map(|line| line.split_once('='));
    settings.flat_map(|(name, value)| secrets_of(name.trim(), unquote(value.trim()))).collect()
}

/// A value of a `.env` file without its quotes, and without a comment after it.
fn unquote(value: &str) -> &str {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].split(quote).next().unwrap_or_default(),
        _ => value.split(" #").next().unwrap_or_default().trim_end(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_for_tests_is_told_from_a_key_of_a_test_account() {
        for value in ["test-secret-key", "supersecret123", "Dev-Only-Change-Me-2024"] {
            assert!(is_made_up(value), "{value}");
        }
        for value in ["key_test_51Hq8xLm2Zt7Vw", "correct-horse-battery", "q7Lm29xPz"] {
            assert!(!is_made_up(value), "{value}");
        }
    }

    #[test]
    fn a_password_in_an_env_file_may_look_like_a_variable() {
        assert_eq!(secrets_in(b"DB_PASSWORD='$uper5ecret1'\n"), ["$uper5ecret1"]);
    }

    #[test]
    fn an_env_file_is_read_as_people_write_it() {
        let file =
            "\u{feff}export API_KEY=\"first one\" # note\r\n# OLD_KEY=comment\nPORT=123456\nDB_PASS = second # note\n";
        assert_eq!(secrets_in(file.as_bytes()), ["first one", "second"]);
    }
}
