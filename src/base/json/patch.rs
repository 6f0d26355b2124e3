//! Rewrites a JSON text to hold a new value, touching only what changed.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use super::{elements, members, offset, parse};
use crate::base::text::newline;

/// A longer container is compared part by part, so that a large graph is never in memory twice.
const MAX_PARSED_BYTES: usize = 1 << 16;

/// `text`, which is valid JSON, changed to parse to `new`. New parts copy the layout of their neighbours.
/// It may start with a byte order mark.
pub fn patch(text: &str, new: Value) -> Vec<u8> {
    patch_around(text, new, [])
}

/// As [`patch`], but the values in `untouched`, which are slices of `text`, stay whatever `new` has in their place.
pub fn patch_around<'a>(text: &'a str, new: Value, untouched: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let untouched = untouched.into_iter().map(|part| offset(text, part)).collect();
    let root = text.trim_start_matches('\u{feff}').trim();
    let start = offset(text, root);
    let unit = root.lines().nth(1).map(indent_of).unwrap_or("  ");
    let colon = if root.contains("\": ") || !root.contains("\":") { ": " } else { ":" };
    let mut patcher = Patcher { text, newline: newline(text), unit, colon, untouched, pieces: Vec::new() };
    patcher.put(&text[..start]);
    patcher.value(root, &new, Layout::of(root), "");
    patcher.put(&text[start + root.len()..]);
    // First, so that a large graph is not in memory three times.
    drop(new);
    patcher.pieces.concat()
}

fn means(raw: &str, value: &Value) -> bool {
    parse(raw).is_ok_and(|parsed| parsed == *value)
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    OneLine,
    Indented,
}

impl Layout {
    fn of(text: &str) -> Self {
        if text.contains('\n') { Self::Indented } else { Self::OneLine }
    }
}

/// A member or element as it stands in the text.
struct Part<'a> {
    /// The whitespace before it.
    gap: &'a str,
    /// Its key and colon, if it has them.
    label: &'a str,
    value: &'a str,
}

/// What the new container holds at one position.
enum Entry<'a> {
    Kept { index: usize, new: &'a Value },
    Added { key: Option<&'a str>, new: &'a Value },
}

struct Patcher<'a> {
    text: &'a str,
    newline: &'a str,
    unit: &'a str,
    colon: &'a str,
    /// Where the values start that need no comparing.
    untouched: HashSet<usize>,
    /// The result so far. What is unchanged is borrowed from `text`.
    pieces: Vec<Cow<'a, [u8]>>,
}

impl<'a> Patcher<'a> {
    fn value(&mut self, raw: &'a str, new: &Value, layout: Layout, indent: &str) {
        let is_large_container = raw.len() > MAX_PARSED_BYTES && raw.starts_with(['{', '[']);
        if self.untouched.contains(&offset(self.text, raw)) || (!is_large_container && means(raw, new)) {
            return self.pieces.push(raw.as_bytes().into());
        }
        match new {
            Value::Object(new)
                if !new.is_empty()
                    && let Some(old) = members(raw).ok().filter(|old| !old.is_empty()) =>
            {
                let keys: HashSet<&str> = old.iter().map(|(key, _)| &**key).collect();
                let kept = old.iter().enumerate();
                let kept = kept.filter_map(|(index, (key, _))| Some(Entry::Kept { index, new: new.get(&**key)? }));
                let added = new.iter().filter(|(key, _)| !keys.contains(key.as_str()));
                let entries = kept.chain(added.map(|(key, new)| Entry::Added { key: Some(key), new })).collect();
                self.container(raw, old.iter().map(|(_, value)| *value).collect(), entries, indent);
            }
            Value::Array(new)
                if !new.is_empty()
                    && let Some(old) = elements(raw).ok().filter(|old| !old.is_empty()) =>
            {
                let entries = align(&old, new);
                self.container(raw, old, entries, indent);
            }
            _ => self.fresh(new, layout, indent),
        }
    }

    fn container(&mut self, raw: &'a str, values: Vec<&'a str>, entries: Vec<Entry<'_>>, indent: &str) {
        let mut end = offset(self.text, raw) + 1;
        let mut parts = Vec::with_capacity(values.len());
        for value in values {
            let before = &self.text[end..offset(self.text, value)];
            let before = before.trim_start().strip_prefix(',').unwrap_or(before);
            parts.push(Part { gap: indent_of(before), label: before.trim_start(), value });
            end = offset(self.text, value) + value.len();
        }
        let (first, last) = (&parts[0], &parts[parts.len() - 1]);
        // A lone element shows no separator to copy, and an opening bracket is often followed by no gap.
        let later_gap = |part: &Part<'a>| if part.gap.is_empty() { &self.colon[1..] } else { part.gap };
        let (gap_after_first, added_gap) = (later_gap(first), later_gap(last));
        let own_line = |gap: &'a str| gap.rsplit_once('\n').map(|(_, indent)| indent);
        self.put(&raw[..1]);
        for (position, entry) in entries.into_iter().enumerate() {
            let gap = match entry {
                _ if position == 0 => first.gap,
                Entry::Kept { index: 0, .. } => gap_after_first,
                Entry::Kept { index, .. } => parts[index].gap,
                Entry::Added { .. } => added_gap,
            };
            self.put(if position == 0 { "" } else { "," });
            self.put(gap);
            let layout = if own_line(first.gap).is_some() { Layout::Indented } else { Layout::OneLine };
            let indent = own_line(gap).unwrap_or(indent);
            match entry {
                Entry::Kept { index, new } => {
                    self.put(parts[index].label);
                    self.value(parts[index].value, new, layout, indent);
                }
                Entry::Added { key: Some(key), new } => {
                    self.key(key);
                    self.fresh(new, layout, indent);
                }
                Entry::Added { key: None, new } => {
                    let like_sibling = last.value.starts_with(['{', '[']) && Layout::of(last.value) == Layout::OneLine;
                    self.fresh(new, if like_sibling { Layout::OneLine } else { layout }, indent);
                }
            }
        }
        self.put(&self.text[end..offset(self.text, raw) + raw.len()]);
    }

    fn last_piece(&mut self) -> &mut Vec<u8> {
        if !matches!(self.pieces.last(), Some(Cow::Owned(_))) {
            self.pieces.push(Vec::new().into());
        }
        self.pieces.last_mut().expect("there is one").to_mut()
    }

    fn put(&mut self, text: &str) {
        self.last_piece().extend_from_slice(text.as_bytes());
    }

    fn scalar(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(self.last_piece(), value).expect("a JSON value can be written to memory");
    }

    fn key(&mut self, key: &str) {
        self.scalar(key);
        self.put(self.colon);
    }

    fn fresh(&mut self, value: &Value, layout: Layout, indent: &str) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                self.fresh_container(["{", "}"], map.iter().map(|(key, value)| (Some(key), value)), layout, indent)
            }
            Value::Array(items) if !items.is_empty() => {
                self.fresh_container(["[", "]"], items.iter().map(|value| (None, value)), layout, indent)
            }
            scalar => self.scalar(scalar),
        }
    }

    fn fresh_container<'v>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = (Option<&'v String>, &'v Value)>,
        layout: Layout,
        indent: &str,
    ) {
        let inner = [indent, self.unit].concat();
        for (position, (key, item)) in items.enumerate() {
            self.put(if position == 0 { open } else { "," });
            match layout {
                Layout::Indented => [self.newline, &inner].iter().for_each(|part| self.put(part)),
                Layout::OneLine if position > 0 => self.put(&self.colon[1..]),
                Layout::OneLine => {}
            }
            if let Some(key) = key {
                self.key(key);
            }
            self.fresh(item, layout, &inner);
        }
        if layout == Layout::Indented {
            [self.newline, indent].iter().for_each(|part| self.put(part));
        }
        self.put(close);
    }
}

/// Pairs new elements with old ones in order, skipping as many old ones as were removed.
fn align<'a>(old: &[&str], new: &'a [Value]) -> Vec<Entry<'a>> {
    let mut spare = old.len().saturating_sub(new.len());
    let mut next = 0;
    let pair = |new: &'a Value| {
        while spare > 0 && !means(old[next], new) {
            (next, spare) = (next + 1, spare - 1);
        }
        next += 1;
        if next <= old.len() { Entry::Kept { index: next - 1, new } } else { Entry::Added { key: None, new } }
    };
    new.iter().map(pair).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(text: &str, edit: impl FnOnce(&mut Value)) -> String {
        let mut new = parse(text).unwrap();
        edit(&mut new);
        String::from_utf8(patch(text, new)).unwrap()
    }

    #[test]
    fn a_new_element_copies_its_one_line_sibling() {
        let text = "{\r\n\t\"n\": 1.50,\r\n\t\"tasks\": [\r\n\t\t{\"id\": \"\\u0041\"}\r\n\t]\r\n}\r\n";
        let got =
            edited(text, |value| value["tasks"].as_array_mut().unwrap().push(json!({"id": "B", "start": ["A", "C"]})));
        assert_eq!(got, text.replace("\"}\r\n", "\"},\r\n\t\t{\"id\": \"B\", \"start\": [\"A\", \"C\"]}\r\n"));
    }

    #[test]
    fn an_empty_list_grows_with_the_indentation_of_the_file() {
        let got = edited("{\n    \"tasks\": []\n}", |value| value["tasks"] = json!([{"id": "A"}]));
        assert_eq!(got, "{\n    \"tasks\": [\n        {\n            \"id\": \"A\"\n        }\n    ]\n}");
    }

    #[test]
    fn removing_the_first_member_or_an_element_leaves_the_rest_alone() {
        let got = edited(r#"{"a": 1, "b" : [1e0, 2, 3.0]}"#, |value| *value = json!({"b": [1.0, 3.0]}));
        assert_eq!(got, r#"{"b" : [1e0, 3.0]}"#);
    }

    #[test]
    fn a_large_list_keeps_every_byte_but_those_of_the_change() {
        let tasks: Vec<String> = (0..9000).map(|n| format!("{{\"n\" : {n}.0}}")).collect();
        let text = format!("{{ \"t\\u0061sks\" :[{}\r\n] }}", tasks.join(",\t"));
        assert!(text.len() > MAX_PARSED_BYTES);
        assert_eq!(edited(&text, |_| {}), text);
        let got = edited(&text, |value| drop(value["tasks"].as_array_mut().unwrap().remove(7)));
        assert_eq!(got, text.replace(",\t{\"n\" : 7.0}", ""));
    }
}
