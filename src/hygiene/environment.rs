//! The secrets in this process's environment and in the user's `.env` files. Agents and commands inherit the one and load
//! the other, and may repeat them in any text.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// A shorter value would match ordinary text.
const SHORTEST: usize = 6;

/// The values of the variables that look secret, and the passwords of the URLs in any variable. They belong to the
/// process, so that no text escapes by being screened far from any repository.
fn known_values() -> MutexGuard<'static, BTreeSet<String>> {
    static VALUES: LazyLock<Mutex<BTreeSet<String>>> = LazyLock::new(|| {
        let variables = std::env::vars_os();
        let values = variables.flat_map(|(name, value)| secrets_of(&name.to_string_lossy(), &value.to_string_lossy()));
        Mutex::new(values.collect())
    });
    VALUES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a developer's own database has for a password. Masking these would garble ordinary sentences, and hide nothing.
const STOCK_PASSWORDS: [&str; 6] = ["changeme", "example", "password", "postgres", "secret", "testing"];

/// From now on, these `values` of `.env` files are screened too.
pub(super) fn learn(values: impl Iterator<Item = String>) {
    known_values().extend(values.filter(|value| !STOCK_PASSWORDS.contains(&value.as_str())));
}

pub(super) fn values_to_mask() -> Vec<String> {
    known_values().iter().cloned().collect()
}

/// Fewer than are masked, since a wrong refusal stops somebody's work.
pub(super) fn values_to_refuse() -> Vec<String> {
    known_values().iter().filter(|value| is_unmistakable(value)).cloned().collect()
}

pub(super) fn secrets_of(name: &str, value: &str) -> Vec<String> {
    let mut secrets: Vec<&str> = url_passwords(value).collect();
    if is_secret_setting(name, value) && !is_path(value) {
        // Line by line, since text is quoted, indented and folded on its way.
        secrets.extend(value.lines().map(str::trim));
        secrets.extend(value.strip_prefix("Bearer ").or_else(|| value.strip_prefix("Basic ")));
    }
    secrets.into_iter().filter(|secret| secret.len() >= SHORTEST).map(str::to_owned).collect()
}

/// Such a value says where the secret is. A random one can begin like a path too.
fn is_path(value: &str) -> bool {
    let is_relative = ["./", "../", "~/", "$HOME/", "$PWD/"].iter().any(|start| value.starts_with(start));
    (is_relative && !is_generated(value)) || (Path::new(value).is_absolute() && Path::new(value).exists())
}

/// How the names of secrets end, also where they are written as one word.
const ENDINGS: [&str; 11] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "SECRETKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
    "CREDENTIAL",
    "CREDENTIALS",
];

/// An ordinary word is a secret only under a name that says so plainly: `DB_PASS=swordfish`, but not
/// `AUTH_PROVIDER=google` or `SORT_KEY=created_at`.
fn is_secret_setting(name: &str, value: &str) -> bool {
    is_secret_name(name) && (!is_ordinary_word(value) || is_plain_name(name))
}

/// Whether `name` can hardly be that of anything but a secret.
pub(super) fn is_plain_name(name: &str) -> bool {
    // Last in a name, these only say which of several secrets it is.
    const WHICH: [&str; 9] = ["PROD", "PRODUCTION", "LIVE", "STAGING", "DEV", "TEST", "LOCAL", "OLD", "NEW"];
    let joined: String = name.to_ascii_uppercase().chars().filter(char::is_ascii_alphabetic).collect();
    let joined = WHICH.iter().find_map(|which| joined.strip_suffix(which)).unwrap_or(&joined);
    ENDINGS.iter().chain(&["PASS", "PW", "PWD"]).any(|ending| joined.ends_with(ending))
}

/// Such as `google`, `created_at`, `localStorage` or `STRICT`.
fn is_ordinary_word(value: &str) -> bool {
    let humps = value.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    value.len() < 16 && value.chars().all(|c| c.is_ascii_alphabetic() || "_-.,".contains(c)) && humps.count() <= 1
}

/// Whether a variable or setting of this name usually holds a secret, as `DB_PASSWORD` and `_authToken` do.
pub(super) fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 9] = ["KEY", "PASS", "PW", "PWD", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "WEBHOOK"];
    // Last in a name, these say that the variable only tells about a secret.
    const ABOUT: [&str; 13] = [
        "ENDPOINT", "HOST", "DOMAIN", "ISSUER", "FILE", "PATH", "DIR", "SOCK", "NAME", "USER", "TYPE", "MODE", "METHOD",
    ];
    // With one of these, a key is of another sort.
    const OTHER_SORT: [&str; 3] = ["PUBLIC", "CACHE", "CONFIG"];
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let is_plainly_secret = |word: &&str| ENDINGS.iter().any(|ending| word.ends_with(ending));
    let has_any = |list: &[&str]| words.iter().any(|word| list.contains(word));
    match words.last() {
        None => false,
        _ if name == "PWD" => false,
        Some(last) if ABOUT.contains(last) || OTHER_SORT.contains(last) => false,
        // A login's address is no secret, and a password in it is found whatever the name.
        Some(&"URL" | &"URI") => has_any(&["WEBHOOK", "SECRET"]),
        _ if words.iter().any(is_plainly_secret) => true,
        _ if has_any(&OTHER_SORT) => false,
        Some(last) => WORDS.contains(last) || (has_any(&WORDS) && !has_any(&ABOUT)),
    }
}

/// The password of each URL in `text`.
pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let credentials = &rest[..crate::base::text::credentials_end(rest)?];
        credentials.split_once(':').map(|(_, password)| password)
    })
}

/// Whether `value` is such as agents invent for the tests that they write, like `test-secret-key`.
pub(super) fn is_made_up(value: &str) -> bool {
    const SIGNS: [&str; 10] =
        ["test", "dev", "example", "dummy", "fake", "mock", "change", "your", "secret", "password"];
    // Generated keys can have such a word too, as in `sk_test_…`.
    !is_generated(value) && SIGNS.iter().any(|sign| value.to_ascii_lowercase().contains(sign))
}

/// Whether digits and letters alternate in `value`, as they do in a random key and seldom in a name.
pub(super) fn is_generated(value: &str) -> bool {
    value.as_bytes().windows(2).filter(|it| it[0].is_ascii_digit() && it[1].is_ascii_alphabetic()).count() >= 2
}

/// Whether `value` could hardly be in a text by chance, as the password `postgres` could.
fn is_unmistakable(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    // With spaces it may be a line that many files have, such as the first of a private key.
    let is_long_word = value.len() >= 12 && !value.contains(char::is_whitespace);
    (value.len() >= 8 && is_mixed) || is_long_word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_settings_by_name() {
        for name in ["GITEA_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "openai_api_key", "MYSQL_PWD", "USER_TOKEN"]
        {
            assert_eq!(secrets_of(name, "hunter2"), ["hunter2"], "{name}");
        }
        for name in ["PWD", "PATH", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0", "MAX_TOKENS", "TOKEN_FILE"]
        {
            assert!(secrets_of(name, "hunter2").is_empty(), "{name}");
        }
        for name in ["MINIO_SECRETKEY", "FILE_ENCRYPTION_KEY", "DB_USER_PASS", "SLACK_WEBHOOK_URL"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["BETTER_AUTH_URL", "OAUTH_TOKEN_URI", "SSH_PUBLIC_KEY", "AUTH_USER_MODEL"] {
            assert!(!is_secret_name(name), "{name}");
        }
        assert!(secrets_of("USE_TOKEN", "true").is_empty() && secrets_of("SSH_KEY", "~/.ssh/id_ed25519").is_empty());
        assert_eq!(secrets_of("API_TOKEN", "./Zq8xw7Lp26mAk4R"), ["./Zq8xw7Lp26mAk4R"]);
    }

    #[test]
    fn an_ordinary_word_is_a_secret_only_under_a_plain_name() {
        for name in ["DB_PASS", "API_KEY", "ADMIN_PASSWORD_2", "client.secret", "DB_PASSWORD_PROD"] {
            assert_eq!(secrets_of(name, "swordfish"), ["swordfish"], "{name}");
        }
        for name in ["AUTH_STRATEGY", "SORT_KEY", "TOKEN_STORAGE"] {
            for word in ["passwordless", "created_at", "localStorage", "STRICT"] {
                assert!(secrets_of(name, word).is_empty(), "{name}={word}");
            }
            for secret in ["q7Lm29xPz", "kxw!pqzr#tm", "kXwpQzrTmvLe"] {
                assert_eq!(secrets_of(name, secret), [secret], "{name}");
            }
        }
    }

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
    fn the_secret_parts_of_a_value_count_alone() {
        assert_eq!(secrets_of("DATABASE_URL", "postgres://app:hunter2@db/app"), ["hunter2"]);
        assert_eq!(secrets_of("DEPLOY_KEY", "first-line\r\n  second-line\n"), ["first-line", "second-line"]);
        assert_eq!(secrets_of("AUTHORIZATION", "Bearer abc123"), ["Bearer abc123", "abc123"]);
    }
}
