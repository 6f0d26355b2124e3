//! Putting settings into a JSON or TOML file and taking them out again, leaving all else in it as it was written.

use serde_json::{Map, Value};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike};

use super::settings::Setting;
use crate::base::{json, text};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DocumentChange {
    /// A key that has a value already keeps it.
    Add,
    Remove,
}

/// The file's new content, or `None` if nothing is left of it. The error says why it cannot be edited.
pub(super) fn edit(
    path: &str,
    old: Option<&[u8]>,
    settings: &[Setting],
    change: DocumentChange,
) -> Result<Option<Vec<u8>>, String> {
    let bytes = old.unwrap_or_default();
    let content = text::decode(bytes)?;
    let new = if path.ends_with(".toml") {
        edit_toml(content, settings, change)?
    } else {
        edit_json(content, settings, change)?
    };
    let Some(new) = new else { return Ok(old.map(<[u8]>::to_vec)) };
    let byte_order_mark = &bytes[..bytes.len() - content.len()];
    Ok((!new.trim().is_empty()).then(|| [byte_order_mark, new.as_bytes()].concat()))
}

/// `None` if nothing changes.
fn edit_json(content: &str, settings: &[Setting], change: DocumentChange) -> Result<Option<String>, String> {
    let is_new = content.trim().is_empty();
    let before =
        json::parse(if is_new { "{}" } else { content }).map_err(|error| json::syntax_fault(content, &error))?;
    let mut root = before.as_object().cloned().ok_or("it is not a JSON object")?;
    for setting in settings {
        match change {
            DocumentChange::Add => add_json(&mut root, setting).ok_or_else(|| other_form(setting))?,
            DocumentChange::Remove => drop(remove_json(&mut root, setting.parents, setting)),
        }
    }
    let is_empty = root.is_empty();
    let after = Value::Object(root);
    Ok(if after == before {
        None
    } else if is_empty {
        Some(String::new())
    } else if is_new {
        Some(json::pretty(&after))
    } else {
        Some(String::from_utf8_lossy(&json::patch(content, &after)).into_owned())
    })
}

fn add_json(mut table: &mut Map<String, Value>, setting: &Setting) -> Option<()> {
    for parent in setting.parents {
        table = table.entry(*parent).or_insert_with(|| Map::new().into()).as_object_mut()?;
    }
    if !setting.is_entry {
        table.entry(&setting.key).or_insert_with(|| setting.value.clone());
        return Some(());
    }
    let list = table.entry(&setting.key).or_insert_with(|| Value::Array(Vec::new())).as_array_mut()?;
    if !list.contains(&setting.value) {
        list.push(setting.value.clone());
    }
    Some(())
}

/// Also removes the lists and tables that held nothing else. `None` if the setting is not there.
fn remove_json(table: &mut Map<String, Value>, parents: &[&str], setting: &Setting) -> Option<()> {
    let key = parents.first().copied().unwrap_or(&setting.key);
    let found = table.get_mut(key)?;
    let is_spent = if !parents.is_empty() {
        let inner = found.as_object_mut()?;
        remove_json(inner, &parents[1..], setting)?;
        inner.is_empty()
    } else if setting.is_entry {
        let list = found.as_array_mut()?;
        list.remove(list.iter().position(|entry| *entry == setting.value)?);
        list.is_empty()
    } else {
        *found == setting.value
    };
    if is_spent {
        table.shift_remove(key);
    }
    Some(())
}

/// `None` if nothing changes.
fn edit_toml(content: &str, settings: &[Setting], change: DocumentChange) -> Result<Option<String>, String> {
    let mut document: DocumentMut =
        content.parse().map_err(|error: toml_edit::TomlError| format!("not valid TOML: {}", error.message()))?;
    let before = document.to_string();
    for setting in settings {
        match change {
            DocumentChange::Add => add_toml(document.as_table_mut(), setting).ok_or_else(|| other_form(setting))?,
            DocumentChange::Remove => drop(remove_toml(document.as_table_mut(), setting.parents, setting)),
        }
    }
    let after = document.to_string();
    Ok((after != before).then(|| after.replace("\r\n", "\n").replace('\n', text::newline(content))))
}

fn add_toml(mut table: &mut dyn TableLike, setting: &Setting) -> Option<()> {
    for parent in setting.parents {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        table = table.entry(parent).or_insert(Item::Table(implicit)).as_table_like_mut()?;
    }
    let value = to_toml(&setting.value);
    if setting.is_entry {
        let list = table.entry(&setting.key).or_insert(toml_edit::value(Array::new())).as_array_mut()?;
        if !list.iter().any(|entry| entry.as_str() == value.as_str()) {
            list.push(value);
        }
    } else if !table.contains_key(&setting.key) {
        let item = Item::Value(value);
        table.insert(&setting.key, item.into_table().map_or_else(|item| item, Item::Table));
    }
    Some(())
}

fn remove_toml(table: &mut dyn TableLike, parents: &[&str], setting: &Setting) -> Option<()> {
    let key = parents.first().copied().unwrap_or(&setting.key);
    let found = table.get_mut(key)?;
    let is_spent = if !parents.is_empty() {
        let inner = found.as_table_like_mut()?;
        remove_toml(inner, &parents[1..], setting)?;
        inner.is_empty()
    } else if setting.is_entry {
        let list = found.as_array_mut()?;
        let at = list.iter().position(|entry| entry.as_str() == setting.value.as_str())?;
        list.remove(at);
        list.is_empty()
    } else {
        from_toml(&found.clone().into_value().ok()?) == setting.value
    };
    if is_spent {
        table.remove(key);
    }
    Some(())
}

/// Our settings hold only texts, whole numbers, lists and tables.
fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(entries) => entries.iter().map(to_toml).collect::<Array>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.as_str(), to_toml(value))).collect::<InlineTable>().into()
        }
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

fn from_toml(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::Array(entries) => entries.iter().map(from_toml).collect(),
        toml_edit::Value::InlineTable(fields) => fields.iter().map(|(key, value)| (key, from_toml(value))).collect(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        other => other.as_str().into(),
    }
}

fn other_form(setting: &Setting) -> String {
    let path: Vec<&str> = setting.parents.iter().copied().chain([setting.key.as_str()]).collect();
    format!("`{}` cannot be added to what it has there", path.join("."))
}
