//! Strict JSON that remembers where things are and can be edited without reformatting.

mod patch;
mod spans;
mod strict;

pub use patch::{Sink, patch, patch_with_list};
pub use spans::{Lines, PathPart, elements, locate, members, offset};
pub use strict::{MAX_DEPTH, check_values, parse, parse_at_depth, reason, syntax_fault};

/// `value` as the text of a file: indented, with a final newline.
pub fn pretty(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys and cannot fail to serialize") + "\n"
}

pub fn value(value: impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("our types have string keys and cannot fail to serialize")
}
