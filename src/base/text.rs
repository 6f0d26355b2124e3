//! Users' text on its way in and out.

use std::borrow::Cow;
use std::fmt::Display;

/// The text of a file, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<&str, String> {
    let fault = |at: usize| format!("not UTF-8 at byte {at} (was it saved as UTF-16 or ANSI?); save it as UTF-8");
    let text = std::str::from_utf8(bytes).map_err(|error| fault(error.valid_up_to()))?;
    // No text has a zero byte, and every other byte of English in UTF-16 is one.
    memchr::memchr(0, bytes).map_or(Ok(()), |at| Err(fault(at)))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// As [`decode`], with no copy of a large file.
pub fn decode_owned(mut bytes: Vec<u8>) -> Result<String, String> {
    let mark = bytes.len() - decode(&bytes)?.len();
    bytes.drain(..mark);
    Ok(String::from_utf8(bytes).expect("it was just decoded"))
}

/// The line ending that `text` uses.
pub fn newline(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Whether a terminal would act on `c` rather than show it. Bidirectional overrides reorder what follows them.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// `text` on one line that is safe to print: breaks become spaces, other control characters visible escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    // With no early exit, the compiler checks many bytes at once.
    if text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => safe.push(' '),
            c if is_unprintable(c) => safe.extend(c.escape_unicode()),
            c => safe.push(c),
        }
    }
    Cow::Owned(safe)
}

/// `text` with each run of whitespace as one space.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        folded.extend([if folded.is_empty() { "" } else { " " }, word]);
    }
    folded
}

/// `text` with each line that is longer than `width` broken between words.
pub fn wrap(text: &str, width: usize) -> String {
    let mut lines: Vec<&str> = Vec::new();
    for mut rest in text.lines() {
        while let Some((limit, _)) = rest.char_indices().nth(width) {
            let indent = rest.len() - rest.trim_start().len();
            let fitting = rest[..limit].rfind(' ').filter(|at| *at > indent);
            let Some(at) = fitting.or_else(|| Some(limit + rest[limit..].find(' ')?)) else { break };
            lines.push(&rest[..at]);
            rest = &rest[at + 1..];
        }
        lines.push(rest);
    }
    lines.join("\n")
}

/// At most `limit` characters of `text`, ending in `…` if it was cut.
pub fn truncate(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return Cow::Borrowed(text);
    }
    let end = text.char_indices().nth(limit.saturating_sub(1)).map_or(0, |(at, _)| at);
    Cow::Owned([&text[..end], "…"].concat())
}

/// `text` without the user and password of any URL in it. Everything else stays as it is.
pub fn redact(text: &str) -> String {
    // In these schemes a lone name before the `@` is part of the address. In others it may be a token.
    const NAMED_BY_USER: [&str; 5] = ["ssh", "sftp", "docker", "abfss", "wasbs"];
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let keeps_user = NAMED_BY_USER.iter().any(|scheme| clean.ends_with(scheme));
        let end = credentials_end(part).filter(|end| !keeps_user || part[..*end].contains(':'));
        clean.push_str("://");
        clean.push_str(&part[end.map_or(0, |end| end + 1)..]);
    }
    clean
}

/// Where the `@` after a URL's user and password is, given all the text that follows its `://`.
///
/// An `@` may also be in a query, a fragment or the prose after the URL, and people leave `?` and `#` unescaped in
/// passwords. So what comes before it must read as a user, or as a user and something that is not a port.
pub fn credentials_end(rest: &str) -> Option<usize> {
    let ends_host = |c: char| "?#,;()<>[]{}|'`&".contains(c) || !(c.is_ascii() || c.is_alphanumeric());
    let run = rest.split(|c: char| matches!(c, '/' | '"' | '\\') || c.is_whitespace()).next()?;
    let user_end = run.find(|c| c == ':' || ends_host(c)).unwrap_or(run.len());
    let mut host_start = 0;
    if let Some(password) = run[user_end..].strip_prefix(':') {
        let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_port = after_digits.len() < password.len() && after_digits.starts_with(ends_host);
        if !is_port && let Some(length) = password.find('@') {
            host_start = user_end + 1 + length;
        }
    }
    let host_end = run[host_start..].find(ends_host).map_or(run.len(), |length| host_start + length);
    run[..host_end].rfind('@')
}

/// "; did you mean `x`?" for the closest candidate, or nothing if none is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let reach = (word.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= reach)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= reach)
        .min_by_key(|(distance, _)| *distance)
        .map_or_else(String::new, |(_, best)| format!("; did you mean `{best}`?"))
}

/// "unknown lane `x`", followed by the closest name or, if they are few, all of them.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str, IntoIter: Clone>) -> String {
    let known = known.into_iter();
    let mut advice = did_you_mean(word, known.clone());
    if advice.is_empty() && (1..=8).contains(&known.clone().take(9).count()) {
        advice = format!("; known: {}", list(known));
    }
    format!("unknown {what} `{}`{advice}", truncate(word, 120))
}

/// `a, b, c`, cut short after a dozen.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(12).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `1 task`, `2 tasks`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `word` as one word of a POSIX shell command, for hints that people paste.
pub fn shell_quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@=+,".contains(c)) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// Declares an enum whose variants are fixed words in files and flags, read in any letter case.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> std::result::Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|known| known.as_str().eq_ignore_ascii_case(word.trim()));
                found.ok_or_else(|| $crate::base::text::unknown($what, word, [$($word),+]))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_every_url() {
        for credentials in ["token", "me:pw", "me:p@ss", "me:p#s?s", ":pw", "me@corp.test:p(w", "me:123", "mé:pä€"]
        {
            for rest in ["host", "host:80/a@b", "host?user=bob@corp.test", "[::1]/x", "host, then ssh://git@other"] {
                let url = format!("fatal: https://{credentials}@{rest}");
                assert_eq!(redact(&url), format!("fatal: https://{rest}"), "{url}");
            }
        }
        assert_eq!(redact("ssh://git:pw@host/app"), "ssh://host/app");
    }

    #[test]
    fn an_at_sign_that_ends_no_credentials_changes_nothing() {
        for host in ["app.example.com", "localhost:3000", "[::1]:80"] {
            for rest in
                ["?user=bob@corp.test", "#@bob", "/@scope", ",bob@corp.test", "](mailto:b@c)", "—bob@c", "?a=b:c@d"]
            {
                let text = format!("see https://{host}{rest}");
                assert_eq!(redact(&text), text);
            }
        }
    }

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\x1b[2J\nb\u{9b}\u{202e}é"), r"a\u{1b}[2J b\u{9b}\u{202e}é");
    }

    #[test]
    fn only_close_words_are_suggested() {
        assert_eq!(did_you_mean("nromal", ["escalated", "normal"]), "; did you mean `normal`?");
        assert_eq!(did_you_mean("other", ["escalated", "normal"]), "");
    }
}
