//! Files that belong to one machine and in no commit: the state of agent programs, and credentials.
//!
//! The patterns have the syntax of `.gitignore`.

use std::collections::HashSet;
use std::sync::LazyLock;

use gix::bstr::{BStr, ByteSlice};

use super::assignments::is_literal;
use super::environment::{is_secret_name, url_passwords};
use super::patterns::Patterns;
use crate::model::plan::policy::hygiene::Hygiene;

/// What agent programs write into the folder that they work in. Their shared settings are ordinary project files.
pub(super) const AGENT_STATE: [&str; 15] = [
    "**/.claude/settings.local.json",
    "**/.claude/worktrees/",
    "**/.claude/agent-memory-local/",
    "**/.claude/scheduled_tasks.lock",
    ".aider.chat.history.md",
    ".aider.input.history",
    ".aider.llm.history",
    ".aider.tags.cache*",
    "**/.opencode/node_modules/",
    "**/.opencode/opencode.db*",
    "**/.opencode/package-lock.json",
    "**/.opencode/bun.lock",
    "**/.gemini/tmp/",
    "**/.codex/sessions/",
    ".crush/",
];

/// Files that exist to hold credentials.
pub(super) const CREDENTIALS: [&str; 17] = [
    ".env",
    ".env.*",
    "!.env*.example",
    "!.env*.sample",
    "!.env*.template",
    "!.env*.dist",
    "!.env.defaults",
    "!.env.test",
    ".git-credentials",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".vault-token",
    "**/.aws/credentials",
    "**/.cargo/credentials*",
    "**/.claude/.credentials.json",
    "**/.codex/auth.json",
];

/// Files that hold credentials in some projects and are committed in others. Their names alone cannot tell.
const SETTINGS: [&str; 24] = [
    "*.env",
    "!.env",
    ".envrc",
    ".dev.vars",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    "pip.conf",
    ".my.cnf",
    ".s3cfg",
    ".boto",
    "*.tfvars",
    "*.tfstate",
    "*.tfstate.backup",
    "auth.json",
    "credentials",
    "credentials.json",
    "secrets.json",
    "secrets.toml",
    "secrets.y*ml",
    "kubeconfig",
    "**/.kube/config",
    "**/.docker/config.json",
    "**/gh/hosts.yml",
];

/// Key stores, whose content cannot be searched.
const KEY_STORES: [&str; 5] = ["*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx"];

/// Whether `path` is state that an agent program keeps beside the code.
pub fn is_agent_state(path: &str) -> bool {
    static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(AGENT_STATE));
    PATTERNS.matching(path.into()).is_some()
}

/// Tells the files that the fleet does not commit for an agent, with the exceptions that a policy makes.
pub struct LocalFiles {
    allowed: Patterns,
    /// By the policy itself.
    forbidden: Patterns,
    credentials: Patterns,
    settings: Patterns,
    key_stores: Patterns,
    examples: Patterns,
}

impl LocalFiles {
    pub fn new(rules: &Hygiene) -> Self {
        let exceptions = rules.forbidden_paths.iter().filter_map(|pattern| pattern.trim().strip_prefix('!'));
        Self {
            allowed: Patterns::new(exceptions.chain(rules.allow_secrets_in.iter().map(String::as_str))),
            forbidden: Patterns::new(rules.forbidden_paths.iter().map(String::as_str)),
            credentials: Patterns::new(CREDENTIALS),
            settings: Patterns::new(SETTINGS),
            key_stores: Patterns::new(KEY_STORES),
            examples: Patterns::new(["*example*.*", "*sample*.*", "*template*.*"]),
        }
    }

    pub fn is_agent_state(&self, path: &str) -> bool {
        is_agent_state(path) && self.allowed.matching(path.into()).is_none()
    }

    /// `is_new` is false for a file that the project tracks already. `content` is read only where the name leaves doubt.
    pub fn holds_credentials(&self, path: &str, is_new: bool, content: impl FnOnce() -> Vec<u8>) -> bool {
        let path = BStr::new(path);
        let name = path.rsplit_str("/").next().unwrap_or_default().as_bstr();
        if self.allowed.matching(path).is_some() {
            return false;
        }
        if self.credentials.matching(path).is_some() {
            return true;
        }
        if !is_new || self.examples.matching(name).is_some() {
            return false;
        }
        // A folder called `credentials` holds code about them, so for that pattern only the file's own name counts.
        let is_settings = self.settings.matching(name).is_some()
            || self.settings.matching(path).is_some_and(|pattern| pattern.text.contains(&b'/'));
        self.key_stores.matching(name).is_some() || (is_settings && content().to_str_lossy().lines().any(sets_a_secret))
    }

    /// Whether `path` is a file such as `.env.development` that the project shares, and the edit gives no secret a
    /// value. `before` reads what the project has committed there. A policy that names the file still forbids it.
    pub fn is_edit_of_shared_env_file(
        &self,
        path: &str,
        before: impl FnOnce() -> Option<Vec<u8>>,
        after: impl FnOnce() -> Vec<u8>,
    ) -> bool {
        let name = path.rsplit('/').next().unwrap_or_default();
        if !name.starts_with(".env.") || name.ends_with(".local") || self.forbidden.matching(path.into()).is_some() {
            return false;
        }
        let Some(before) = before() else { return false };
        let known: HashSet<&[u8]> = before.lines().collect();
        !after().lines().any(|line| !known.contains(line) && sets_a_secret(&line.to_str_lossy()))
    }
}

/// Whether a line of a settings file gives a secret its value, and does not just say where to find it.
fn sets_a_secret(line: &str) -> bool {
    // No value need be cut out, so any sign counts, even in a comment or after another setting.
    let is_assignment = line.match_indices(['=', ':']).any(|(at, _)| {
        let before = line[..at].trim_end_matches([' ', '"', '\'']);
        let name = before.rsplit([' ', '"', '\'', ':', '/']).next().unwrap_or_default();
        is_secret_name(name) && is_literal(&line[at + 1..])
    });
    is_assignment || url_passwords(line).any(is_literal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(path: &str, content: &str) -> bool {
        LocalFiles::new(&Hygiene::default()).holds_credentials(path, true, || content.into())
    }

    #[test]
    fn a_settings_file_counts_once_it_has_a_secret() {
        for (path, harmless, secret) in [
            (".envrc", "use flake\nexport TOKEN=$(pass show token)", "export DB=postgres://u:hunter2@db/x"),
            ("deploy/Prod.env", "PORT=80\nAPI_KEY=", "PW=hunter2"),
            ("a.env", "PW=$DB_PW\nTOKEN=<yours>\nAPI_KEY=\"$key\"", "PW='$9xKq2LmZt'"),
            ("b.env", "PW={{ vault.pw }}", "PW=$ecretWord"),
            ("secrets.json", "{\"credentials\": {\n}}", r#"CREDENTIALS={"refresh":"1x"}"#),
            ("web/.npmrc", "always-auth=true\n//r.example/:_authToken=${TOKEN}", "//r.example/:_authToken=abc"),
            ("home/.docker/config.json", r#"{"credsStore": "pass"}"#, r#"{"auths":{"r":{"auth":"dTpw"}}}"#),
        ] {
            assert!(!holds(path, harmless), "{path}");
            assert!(holds(path, secret), "{path}");
        }
    }

    #[test]
    fn code_and_examples_are_not_credentials() {
        for path in ["src/credentials/load.py", "example.env", ".env.example", "src/env.rs"] {
            assert!(!holds(path, "password = hunter2"), "{path}");
        }
        assert!(holds("sub/.netrc", "") && holds("release.jks", "") && holds("examples/prod.env", "PW=hunter2"));
    }
}
