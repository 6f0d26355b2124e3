//! The secrets in the `.env` files of the user's checkout and of the worktree at hand.
//!
//! Every command reads those at the top. Searching the folders below takes too long for that, so the ones that have such
//! files are noted whenever agents are about to get at them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::assignments::{SettingPair, setting_lines};
use super::environment::{self, is_made_up, secrets_of};
use super::included_settings;
use crate::base::Result;
use crate::exec::files;
use crate::git::{Git, Repo};
use crate::local::Binding;

/// The endings of the files that hold only placeholders.
const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];

fn folders_note(repo: &Repo) -> PathBuf {
    repo.state_dir().join("env-folders.json")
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

/// From now on, the secrets in these files are screened too, with those of the included settings, and those at the top
/// of `repo` if it is another worktree. A value that a committed file has is no secret, though it was copied into `.env`.
pub fn read_env_files(repo: &Repo) {
    let mut checkout = Values::default();
    for folder in noted_folders(repo).iter().map(String::as_str).chain([""]) {
        checkout.read(repo, repo.users_folder(), folder);
    }
    checkout.private.extend(included_settings::secrets(repo));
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
    let settings = setting_lines(&text).filter_map(SettingPair::first);
    settings.flat_map(|setting| secrets_of(setting.name, setting.value())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_in_an_env_file_may_look_like_a_variable() {
        assert_eq!(secrets_in(b"DB_PASSWORD='$uper5ecret1'\n"), ["$uper5ecret1"]);
    }

    #[test]
    fn an_env_file_is_read_as_people_write_it() {
        let file =
            "\u{feff}export API_KEY=\"first one\" # note\r\n# OLD_KEY=comment\nPORT=123456\nDB_PASS = second # note\n";
        assert_eq!(secrets_in(file.as_bytes()), ["first one", "second"]);
        assert_eq!(secrets_in(b"Jwt:Secret=swordfish\nAPI_KEY=with: colon"), ["swordfish", "with: colon"]);
    }
}
