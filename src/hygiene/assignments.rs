//! Finding the names and values in a line of settings, whatever its format: `.env`, YAML, JSON, INI or a script.

/// A `name = value`, `name: value` or `name => value`.
pub(super) struct SettingPair<'a> {
    /// The last word before the sign, as `_authToken` in `//registry.example/:_authToken=…`.
    pub name: &'a str,
    /// The rest of the line.
    pub rest: &'a str,
    is_within_braces: bool,
}

/// Each sign is tried, since a line can have several settings, and a name can have a colon.
pub(super) fn assignments(line: &str) -> impl Iterator<Item = SettingPair<'_>> {
    let first_brace = line.find('{');
    // A later colon is part of the value in `url: http://auth:8080`.
    let is_sign = move |(number, (at, sign)): &(usize, (usize, &str))| {
        *number == 0
            || *sign == "="
            || line[..*at].ends_with(['"', '\''])
            || line[at + 1..].starts_with([' ', '"', '\''])
    };
    line.match_indices(['=', ':']).enumerate().filter(is_sign).map(move |(_, (at, _))| {
        let before = line[..at].trim_end_matches([' ', '\t', '"', '\'', ']']);
        SettingPair {
            name: before.rsplit([' ', '\t', '"', '\'', ':', '=', '/', '{', ',']).next().unwrap_or_default(),
            rest: line[at + 1..].strip_prefix("> ").unwrap_or(&line[at + 1..]).trim(),
            is_within_braces: first_brace.is_some_and(|brace| brace < at),
        }
    })
}

impl<'a> SettingPair<'a> {
    pub fn is_quoted(&self) -> bool {
        self.rest.starts_with(['"', '\''])
    }

    /// Without its quotes, and without a comment or another setting after it.
    pub fn value(&self) -> &'a str {
        let value = if self.is_quoted() {
            self.rest[1..].split(&self.rest[..1]).next()
        } else if self.is_within_braces {
            self.rest.split([',', '}']).next()
        } else {
            self.rest.split(" #").next()
        };
        value.unwrap_or_default().trim_end()
    }
}

/// The lines of a file, without its comments.
pub(super) fn setting_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'))
}

/// Whether `value` is the thing itself, and not a switch, a placeholder, a reference, or the start of nested settings.
pub(super) fn is_literal(value: &str) -> bool {
    let value = value.trim_matches(|c: char| c.is_whitespace() || "\"',".contains(c));
    let is_variable = |name: &str| {
        let is_of_case = |case: fn(&u8) -> bool| name.bytes().all(|c| case(&c) || c == b'_' || c.is_ascii_digit());
        !name.starts_with(|c: char| c.is_ascii_digit())
            && (is_of_case(u8::is_ascii_uppercase) || is_of_case(u8::is_ascii_lowercase))
    };
    let is_reference = ["${", "$(", "{{"].iter().any(|start| value.starts_with(start))
        || value.strip_prefix('$').is_some_and(is_variable)
        || (value.starts_with('<') && value.ends_with('>'));
    !is_reference && !["", "true", "false", "null", "{", "[", "{}", "[]"].contains(&value)
}
