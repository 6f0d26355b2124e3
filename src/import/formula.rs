//! Keeps a spreadsheet from running a cell as a formula.

use std::borrow::Cow;

fn is_risky(cell: &str) -> bool {
    cell.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// `cell`, behind an apostrophe if a spreadsheet would otherwise evaluate it.
pub fn guard(cell: &str) -> Cow<'_, str> {
    if is_risky(cell) { format!("'{cell}").into() } else { cell.into() }
}

/// Undoes [`guard`].
pub(super) fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_risky(rest)).unwrap_or(cell)
}
