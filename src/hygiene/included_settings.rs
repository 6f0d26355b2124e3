//! The secrets in the files that `.worktreeinclude` hands to agents, other than `.env` files.
//!
//! Every command must know them, so the few files that have any are noted when a worktree is prepared.

use std::path::PathBuf;

use super::assignments::{SettingPair, is_literal, setting_lines};
use super::environment::{is_generated, is_made_up, is_plain_name, secrets_of};
use crate::base::Result;
use crate::exec::files;
use crate::git::Repo;

/// A file with no dot in its name is its own ending.
const DATA_ENDINGS: [&str; 15] = [
    "yml",
    "yaml",
    "json",
    "toml",
    "ini",
    "cfg",
    "cnf",
    "conf",
    "properties",
    "tfvars",
    "vars",
    "npmrc",
    "pypirc",
    "sh",
    "credentials",
];
/// In code, only a quoted value is one.
const CODE_ENDINGS: [&str; 7] = ["py", "js", "mjs", "cjs", "ts", "rb", "php"];
/// A larger file holds data, and every command would pay for reading it.
const MAX_BYTES: u64 = 64 << 10;

fn note(repo: &Repo) -> PathBuf {
    repo.state_dir().join("included-settings.json")
}

/// Notes those of the `included` files that give a secret its value.
pub fn find_included_settings(repo: &Repo, included: &[String]) -> Result<()> {
    let found: Vec<&String> = included.iter().filter(|path| !secrets_of_file(repo, path).is_empty()).collect();
    if found.is_empty() { files::remove(&note(repo)) } else { files::write_json(&note(repo), &found) }
}

/// Those of the noted files, as they are now.
pub(super) fn secrets(repo: &Repo) -> Vec<String> {
    let noted: Vec<String> = files::read_json(&note(repo)).ok().flatten().unwrap_or_default();
    noted.iter().flat_map(|path| secrets_of_file(repo, path)).collect()
}

fn secrets_of_file(repo: &Repo, path: &str) -> Vec<String> {
    let on_disk = repo.users_folder().join(path);
    if !on_disk.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES) {
        return Vec::new();
    }
    secrets_in(path, &std::fs::read_to_string(on_disk).unwrap_or_default())
}

fn secrets_in(path: &str, text: &str) -> Vec<String> {
    let name = path.rsplit('/').next().unwrap_or_default();
    let ending = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_code = CODE_ENDINGS.contains(&ending.as_str());
    let lines: Vec<&str> = setting_lines(text).map(str::trim).filter(|line| !line.is_empty()).collect();

    let mut secrets = Vec::new();
    // The file's own name says what its one word is, as with `master.key` and `.vault_pass`.
    if let [word] = lines[..]
        && !word.contains(char::is_whitespace)
    {
        secrets.extend(secrets_of(name, word));
    }
    if is_code || DATA_ENDINGS.contains(&ending.as_str()) {
        let settings =
            lines.iter().flat_map(|line| SettingPair::first(line).into_iter().chain(SettingPair::nested(line)));
        let settings = settings.filter(|it| (!is_code || it.is_quoted()) && !is_vague(it));
        secrets.extend(settings.flat_map(|it| secrets_of(it.name, it.value())));
        // The password of a URL needs no name.
        secrets.extend(lines.iter().flat_map(|line| secrets_of("", line)));
    }
    secrets.retain(|value| is_literal(value) && !is_made_up(value));
    secrets
}

/// Data is full of things that are called just `key`, and a call or a list of options may have a `sortKey` or an `auth`.
/// Under such a name it takes a long and random value.
fn is_vague(setting: &SettingPair<'_>) -> bool {
    let has_vague_name = setting.name == "key" || (setting.is_nested && !is_plain_name(setting.name));
    has_vague_name && !(setting.value().len() >= 16 && is_generated(setting.value()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "Zq8xw7Lp2mAAk4Rt";

    #[test]
    fn a_secret_is_found_in_any_layout_of_its_file() {
        for (path, layout) in [
            ("app.json", r#"{"port":80,"db":{"user":"me","password":"@"},"debug":true}"#),
            ("app.JSON", "\u{feff}{\r\n\t\"apiToken\" : \"@\"\r\n}\r\n"),
            ("db.yml", "db: {user: me, password: @, pool: 5}"),
            ("db.yml", "stripe:\n  key: @ # live\n"),
            ("db.yml", "url: postgres://me:@@db/app"),
            ("db.yml", r#"brokers: ["amqp://app:@@mq/x"]"#),
            ("db.yml", "GitHub token (prod): @"),
            ("local.rb", "ENV['API_TOKEN'] ||= '@'"),
            ("local.php", "$config['password']['db'] = '@';"),
            (".envs/prod.tfvars", r#"db_password = "@""#),
            ("ci.npmrc", "//r.example/:_authToken=@"),
            ("local.py", "config['SECRET_KEY'] = '@'"),
            ("local.py", "client = Client(user='me', token='@')"),
            ("local.php", "return ['password' => '@'];"),
            ("secrets.sh", "export API_TOKEN=@"),
            ("worker/.dev.vars", "API_TOKEN=@"),
            (".aws/credentials", "[default]\naws_secret_access_key = @"),
            ("config/master.key", "@\n"),
            (".vault_pass", "@"),
        ] {
            let found = secrets_in(path, &layout.replacen('@', SECRET, 1));
            assert!(found.iter().any(|value| value == SECRET), "{layout}: {found:?}");
        }
    }

    #[test]
    fn data_and_references_are_no_secrets() {
        for (path, text) in [
            ("rows.json", r#"[{"key":"ordinary1234"},{"key":"created_at"}]"#),
            ("app.json", r#"{"user":"somebody","token":"${API_TOKEN}"}"#),
            ("db.yml", "port: 5432  # auth: scram-sha-256\ndb: {host: localhost, auth: scram-sha-256}\nkey: e2e-i18n"),
            ("deploy.sh", "export SSH_KEY=~/.ssh/id_ed25519\nTLS_KEY=\"$HOME/a1.pem\"\nCREDENTIALS=./account-1.json"),
            ("db.yml", "db: {password: ${DB_PASSWORD}, pool: 5}"),
            ("app.yml", "issuer: http://auth:8080/realms/app1\nimage: my-auth:latest-2024"),
            ("local.js", "export default { storageKey: 'app-preferences', port: 3000 }"),
            ("local.py", "connect(f'postgres://me:{database_pass}@db')"),
            ("local.py", "API_TOKEN = read_token_v2()"),
            ("revision", "Zq8xw7Lp2mAAk4Rt\n"),
            ("notes.md", "password: Zq8xw7Lp2mAAk4Rt"),
        ] {
            assert_eq!(secrets_in(path, text), [""; 0], "{text}");
        }
    }
}
