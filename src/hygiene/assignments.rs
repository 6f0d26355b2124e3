//! Finding the names and values in a line of settings, whatever its format: `.env`, YAML, JSON, INI or a script.

/// A `name = value`, `name: value` or `name => value`.
pub(super) struct SettingPair<'a> {
    pub name: &'a str,
    /// The rest of the line.
    rest: &'a str,
    /// It stands within brackets, where a comma ends it.
    pub is_nested: bool,
}

impl<'a> SettingPair<'a> {
    /// The setting that `line` begins with. A name can have a colon, as in `Jwt:Secret=…`.
    pub fn first(line: &'a str) -> Option<Self> {
        let (name, rest) =
            line.split_once('=').filter(|(name, _)| !name.contains(": ")).or_else(|| line.split_once(':'))?;
        Some(Self::new(name, rest, false))
    }

    /// Those that follow a bracket or a comma, as in JSON on one line, or in the arguments of a call.
    pub fn nested(line: &'a str) -> impl Iterator<Item = Self> {
        line.match_indices(['{', '[', '(', ',']).filter_map(|(at, _)| {
            let after = line[at + 1..].trim_start();
            let end = after.find(|c: char| !c.is_alphanumeric() && !"\"'_-.".contains(c))?;
            let rest = after[end..].trim_start().strip_prefix(['=', ':'])?;
            Some(Self::new(&after[..end], rest, true))
        })
    }

    fn new(name: &'a str, rest: &'a str, is_nested: bool) -> Self {
        let name = name.trim_matches([' ', '\t', '"', '\'', '-', '{', '[']);
        Self { name, rest: rest.strip_prefix("> ").unwrap_or(rest).trim(), is_nested }
    }

    pub fn is_quoted(&self) -> bool {
        self.rest.starts_with(['"', '\''])
    }

    /// Without its quotes, and without a comment or another setting after it.
    pub fn value(&self) -> &'a str {
        let value = if self.is_quoted() {
            self.rest[1..].split(&self.rest[..1]).next()
        } else if self.is_nested {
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
        || value.strip_prefix('{').and_then(|name| name.strip_suffix('}')).is_some_and(is_variable)
        || (value.starts_with('<') && value.ends_with('>'));
    !is_reference && !["", "true", "false", "null", "{", "[", "{}", "[]"].contains(&value)
}
