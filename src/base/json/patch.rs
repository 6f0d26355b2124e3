//! Rewrites a JSON text to hold a new value, touching only what changed.

use serde_json::Value;

use super::{elements, members, offset};
use crate::base::text::newline;

/// `text`, which parses to `old`, changed to parse to `new`. New parts copy the layout of their neighbours.
pub fn patch(text: &str, old: &Value, new: &Value) -> String {
    let root = text.trim();
    let start = offset(text, root);
    let unit = root.lines().nth(1).map(indent_of).unwrap_or("  ");
    let colon = if root.contains("\": ") || !root.contains("\":") { ": " } else { ":" };
    let mut patcher = Patcher { text, newline: newline(text), unit, colon, out: text[..start].to_owned() };
    patcher.value(root, old, new, Layout::of(root), "");
    patcher.out + &text[start + root.len()..]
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
    Kept { index: usize, old: &'a Value, new: &'a Value },
    Added { key: Option<&'a str>, new: &'a Value },
}

struct Patcher<'a> {
    text: &'a str,
    newline: &'a str,
    unit: &'a str,
    colon: &'a str,
    out: String,
}

impl<'a> Patcher<'a> {
    fn value(&mut self, raw: &'a str, old: &Value, new: &Value, layout: Layout, indent: &str) {
        match (old, new) {
            _ if old == new => self.out.push_str(raw),
            (Value::Object(old), Value::Object(new)) if !old.is_empty() && !new.is_empty() => {
                let kept = old
                    .iter()
                    .enumerate()
                    .filter_map(|(index, (key, old))| Some(Entry::Kept { index, old, new: new.get(key)? }));
                let added = new.iter().filter(|(key, _)| !old.contains_key(*key));
                let entries = kept.chain(added.map(|(key, new)| Entry::Added { key: Some(key), new })).collect();
                let values = members(raw).unwrap_or_default().into_iter().map(|(_, value)| value).collect();
                self.container(raw, values, entries, indent);
            }
            (Value::Array(old), Value::Array(new)) if !old.is_empty() && !new.is_empty() => {
                self.container(raw, elements(raw).unwrap_or_default(), align(old, new), indent);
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
        self.out.push_str(&raw[..1]);
        for (position, entry) in entries.into_iter().enumerate() {
            let gap = match entry {
                _ if position == 0 => first.gap,
                Entry::Kept { index: 0, .. } => gap_after_first,
                Entry::Kept { index, .. } => parts[index].gap,
                Entry::Added { .. } => added_gap,
            };
            self.out.push_str(if position == 0 { "" } else { "," });
            self.out.push_str(gap);
            let layout = if own_line(first.gap).is_some() { Layout::Indented } else { Layout::OneLine };
            let indent = own_line(gap).unwrap_or(indent);
            match entry {
                Entry::Kept { index, old, new } => {
                    self.out.push_str(parts[index].label);
                    self.value(parts[index].value, old, new, layout, indent);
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
        self.out.push_str(&self.text[end..offset(self.text, raw) + raw.len()]);
    }

    fn key(&mut self, key: &str) {
        self.out.push_str(&Value::from(key).to_string());
        self.out.push_str(self.colon);
    }

    fn fresh(&mut self, value: &Value, layout: Layout, indent: &str) {
        let (brackets, items): (_, Vec<(Option<&String>, &Value)>) = match value {
            Value::Object(map) if !map.is_empty() => {
                (['{', '}'], map.iter().map(|(key, value)| (Some(key), value)).collect())
            }
            Value::Array(items) if !items.is_empty() => (['[', ']'], items.iter().map(|value| (None, value)).collect()),
            scalar => return self.out.push_str(&scalar.to_string()),
        };
        let inner = format!("{indent}{}", self.unit);
        self.out.push(brackets[0]);
        for (position, (key, item)) in items.into_iter().enumerate() {
            self.out.push_str(if position == 0 { "" } else { "," });
            match layout {
                Layout::Indented => self.out.extend([self.newline, &inner]),
                Layout::OneLine if position > 0 => self.out.push_str(&self.colon[1..]),
                Layout::OneLine => {}
            }
            if let Some(key) = key {
                self.key(key);
            }
            self.fresh(item, layout, &inner);
        }
        if layout == Layout::Indented {
            self.out.extend([self.newline, indent]);
        }
        self.out.push(brackets[1]);
    }
}

/// Pairs new elements with old ones in order, skipping as many old ones as were removed.
fn align<'a>(old: &'a [Value], new: &'a [Value]) -> Vec<Entry<'a>> {
    let mut spare = old.len().saturating_sub(new.len());
    let mut next = 0;
    let pair = |new: &'a Value| {
        while spare > 0 && old[next] != *new {
            (next, spare) = (next + 1, spare - 1);
        }
        next += 1;
        old.get(next - 1).map_or(Entry::Added { key: None, new }, |old| Entry::Kept { index: next - 1, old, new })
    };
    new.iter().map(pair).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(text: &str, edit: impl FnOnce(&mut Value)) -> String {
        let old = crate::base::json::parse(text).unwrap();
        let mut new = old.clone();
        edit(&mut new);
        patch(text, &old, &new)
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
}
