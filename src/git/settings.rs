//! Settings that git has, and that gix does not find by itself.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gix::bstr::ByteSlice;

use super::Git;
use crate::exec::{self, files};

/// The variable in which git passes its `-c` settings to its children.
pub(super) const HANDED_DOWN: &str = "GIT_CONFIG_PARAMETERS";

/// What `git -c key=value delivery` hands down. gix follows no include among these, and cannot read every condition.
pub(super) fn of_command_line() -> Vec<String> {
    let mut settings = exec::env(HANDED_DOWN).and_then(|quoted| shlex::split(&quoted)).unwrap_or_default();
    settings.retain(|setting| !setting.starts_with("includeIf."));
    settings
}

/// People keep their address for work under `includeIf "gitdir:~/work/"`. Git matches that with a home that is a link,
/// and with the path that the shell shows. gix does neither, and our commits would then bear another address.
pub(super) fn add_linked_includes(repo: &mut gix::Repository, common_dir: &Path) {
    static HERE: LazyLock<Option<SettingsHere>> = LazyLock::new(SettingsHere::ask_git);
    let is_linked =
        |name: &str| exec::env(name).is_some_and(|path| files::canonical(path.as_ref()) != Path::new(&path));
    let has_conditions = repo.config_snapshot().plumbing().sections_by_name("includeIf").is_some();
    if has_conditions
        && (is_linked("HOME") || is_linked("PWD"))
        && let Some(here) = HERE.as_ref().filter(|here| here.common_dir == common_dir)
    {
        let is_missed = |(key, value): &(&String, &String)| {
            repo.config_snapshot().string(key.as_str()).is_none_or(|known| known.to_str_lossy() != **value)
        };
        let missed: Vec<String> =
            here.values.iter().filter(is_missed).map(|(key, value)| format!("{key}={value}")).collect();
        let _ = repo.config_snapshot_mut().append_config(missed.iter().map(String::as_str), gix::config::Source::Api);
    }
}

/// Of the clone that this process stands in: who commits, how commits are signed, and our own section.
struct SettingsHere {
    common_dir: PathBuf,
    values: HashMap<String, String>,
}

impl SettingsHere {
    fn ask_git() -> Option<Self> {
        let common_dir = Git::inherited().args(["rev-parse", "--git-common-dir"]).text().ok()?;
        let listed = Git::inherited().args(["config", "-z", "--get-regexp", r"^(user|author|commit|delivery)\."]);
        let fields = listed.fields().ok()?;
        // A key with no value is true.
        let pairs = fields.iter().map(|field| field.split_once('\n').unwrap_or((field, "true")));
        let values = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Some(Self { common_dir: files::canonical(common_dir.as_ref()), values })
    }
}
