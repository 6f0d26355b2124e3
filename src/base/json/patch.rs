//! Rewrites a JSON text to hold a new value, touching only what changed.

use std::borrow::{Borrow, Cow};
use std::collections::HashSet;

use serde_json::Value;

use super::{elements, members, offset, parse};
use crate::base::text::newline;

/// What a list is to hold at one position. `None` leaves the old element as it is.
type Element<'a> = Option<Cow<'a, Value>>;

/// Takes a text in parts.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// `text`, which is valid JSON, changed to parse to `new`. New parts copy the layout of their neighbours.
/// It may start with a byte order mark.
pub fn patch(text: &str, new: &Value) -> Vec<u8> {
    let mut patched = Vec::new();
    Patcher::new(text, None, &mut |part| patched.extend_from_slice(part)).run(new);
    patched
}

/// As [`patch`], but `list`, which is a slice of `text`, gets `elements` whatever `new` has in its place. Each is
/// dropped once it is written, so that a long list is never in memory as values. The list may grow, but not shrink.
pub fn patch_with_list<'a>(
    text: &'a str,
    new: &Value,
    list: &'a str,
    elements: impl Iterator<Item = Element<'a>> + 'a,
    out: Sink<'a>,
) {
    Patcher::new(text, Some(LongList { raw: list, elements: Box::new(elements) }), out).run(new);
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
    Untouched { index: usize },
    Kept { index: usize, new: Cow<'a, Value> },
    Added { key: Option<&'a str>, new: Cow<'a, Value> },
}

struct LongList<'a> {
    raw: &'a str,
    elements: Box<dyn Iterator<Item = Element<'a>> + 'a>,
}

struct Patcher<'a> {
    text: &'a str,
    /// `text` without the byte order mark and the whitespace around it.
    root: &'a str,
    newline: &'a str,
    unit: &'a str,
    colon: &'a str,
    /// Until it has been written.
    list: Option<LongList<'a>>,
    out: Sink<'a>,
}

impl<'a> Patcher<'a> {
    fn new(text: &'a str, list: Option<LongList<'a>>, out: Sink<'a>) -> Self {
        let root = text.trim_start_matches('\u{feff}').trim();
        let unit = root.lines().nth(1).map(indent_of).unwrap_or("  ");
        let colon = if root.contains("\": ") || !root.contains("\":") { ": " } else { ":" };
        Self { text, root, newline: newline(text), unit, colon, list, out }
    }

    fn run(mut self, new: &Value) {
        let start = offset(self.text, self.root);
        self.put(&self.text[..start]);
        self.value(self.root, new, Layout::of(self.root), "");
        self.put(&self.text[start + self.root.len()..]);
    }

    fn value(&mut self, raw: &'a str, new: &Value, layout: Layout, indent: &str) {
        if let Some(list) = self.list.take_if(|list| std::ptr::eq(list.raw, raw)) {
            return self.long_list(list, layout, indent);
        }
        let holds_list =
            self.list.as_ref().is_some_and(|list| raw.as_bytes().as_ptr_range().contains(&list.raw.as_ptr()));
        if !holds_list && means(raw, new) {
            return self.put(raw);
        }
        match new {
            Value::Object(new)
                if !new.is_empty()
                    && let Some(old) = members(raw).ok().filter(|old| !old.is_empty()) =>
            {
                let keys: HashSet<&str> = old.iter().map(|(key, _)| &**key).collect();
                let kept = old.iter().enumerate();
                let kept = kept
                    .filter_map(|(index, (key, _))| Some(Entry::Kept { index, new: Cow::Borrowed(new.get(&**key)?) }));
                let added = new.iter().filter(|(key, _)| !keys.contains(key.as_str()));
                let added = added.map(|(key, new)| Entry::Added { key: Some(key), new: Cow::Borrowed(new) });
                self.container(raw, old.iter().map(|(_, value)| *value).collect(), kept.chain(added), indent);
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

    fn long_list(&mut self, list: LongList<'a>, layout: Layout, indent: &str) {
        let old = elements(list.raw).expect("it is a list");
        let count = old.len();
        let mut new = list.elements.peekable();
        if new.peek().is_none() {
            self.put(list.raw);
        } else if old.is_empty() {
            self.fresh_container(["[", "]"], new.flatten().map(|new| (None, new)), layout, indent);
        } else {
            let entries = new.enumerate().map(|(index, new)| match new {
                None => Entry::Untouched { index },
                Some(new) if index < count => Entry::Kept { index, new },
                Some(new) => Entry::Added { key: None, new },
            });
            self.container(list.raw, old, entries, indent);
        }
    }

    fn container<'v>(
        &mut self,
        raw: &'a str,
        values: Vec<&'a str>,
        entries: impl IntoIterator<Item = Entry<'v>>,
        indent: &str,
    ) {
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
                Entry::Untouched { index: 0 } | Entry::Kept { index: 0, .. } => gap_after_first,
                Entry::Untouched { index } | Entry::Kept { index, .. } => parts[index].gap,
                Entry::Added { .. } => added_gap,
            };
            self.put(if position == 0 { "" } else { "," });
            self.put(gap);
            let layout = if own_line(first.gap).is_some() { Layout::Indented } else { Layout::OneLine };
            let indent = own_line(gap).unwrap_or(indent);
            match entry {
                Entry::Untouched { index } => self.put(parts[index].value),
                Entry::Kept { index, new } => {
                    self.put(parts[index].label);
                    self.value(parts[index].value, &new, layout, indent);
                }
                Entry::Added { key: Some(key), new } => {
                    self.key(key);
                    self.fresh(&new, layout, indent);
                }
                Entry::Added { key: None, new } => {
                    let like_sibling = last.value.starts_with(['{', '[']) && Layout::of(last.value) == Layout::OneLine;
                    self.fresh(&new, if like_sibling { Layout::OneLine } else { layout }, indent);
                }
            }
        }
        self.put(&self.text[end..offset(self.text, raw) + raw.len()]);
    }

    fn put(&mut self, text: &str) {
        (self.out)(text.as_bytes());
    }

    fn scalar(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        self.put(&serde_json::to_string(value).expect("a JSON value can be written to memory"));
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
        items: impl Iterator<Item = (Option<&'v String>, impl Borrow<Value>)>,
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
            self.fresh(item.borrow(), layout, &inner);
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
        let new = Cow::Borrowed(new);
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
        String::from_utf8(patch(text, &new)).unwrap()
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
    fn a_long_list_keeps_every_byte_but_those_of_the_change() {
        let patched = |text: &str, new: Vec<Option<Value>>| {
            let list = members(text).unwrap()[0].1;
            let new = new.into_iter().map(|value| value.map(Cow::Owned));
            let mut patched = Vec::new();
            patch_with_list(text, &json!({"tasks": [], "n": 1}), list, new, &mut |part| {
                patched.extend_from_slice(part)
            });
            String::from_utf8(patched).unwrap()
        };
        let text = "{ \"t\\u0061sks\" :[{\"a\" : 1e0},\t{\"a\" : 2e0, \"b\": 0}\r\n], \"n\": 1 }";
        assert_eq!(patched(text, vec![None, None]), text);
        let got = patched(text, vec![None, Some(json!({"a": 2.0, "b": 7})), Some(json!({"a": 3}))]);
        assert_eq!(got, text.replace("0}\r", "7},\t{\"a\": 3}\r"));

        let empty = r#"{"tasks": [ ], "n": 1}"#;
        assert_eq!(patched(empty, Vec::new()), empty);
        assert_eq!(patched(empty, vec![Some(json!(1)), Some(json!(2))]), empty.replace("[ ]", "[1, 2]"));
    }
}
