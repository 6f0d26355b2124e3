//! The marked section of `AGENTS.md`.

use std::ops::Range;

use crate::base::{Error, Result, text};
use crate::ops::edit::PlanFiles;

pub(super) const PATH: &str = "AGENTS.md";
const BEGIN: &str = "<!-- git-delivery:begin -->";
const END: &str = "<!-- git-delivery:end -->";

/// Adds the section, or brings it up to date. Nothing outside its marks changes.
pub(super) fn write(files: &mut PlanFiles<'_>, path: &str) -> Result<()> {
    let updated = with_section(&files.read(path)?.unwrap_or_default())?;
    files.write(path, updated);
    Ok(())
}

/// Removes the section with the blank line before it, and the file if it held nothing else.
pub(super) fn remove(files: &mut PlanFiles<'_>, path: &str) -> Result<()> {
    let Some(file) = files.read(path)?.map(|file| file.into_owned()) else { return Ok(()) };
    let old = text::decode(&file).map_err(wrong)?;
    let Some(section) = find(old)? else { return Ok(()) };
    let newline = text::newline(old);
    let before = &old[..section.start];
    let before = before.strip_suffix(newline).filter(|before| before.ends_with('\n')).unwrap_or(before);
    let after = &old[section.end..];
    let rest = [before, after.strip_prefix(newline).unwrap_or(after)].concat();
    if rest.is_empty() {
        files.remove(path);
    } else {
        files.write(path, [&file[..file.len() - old.len()], rest.as_bytes()].concat());
    }
    Ok(())
}

fn wrong(reason: String) -> Error {
    Error::invalid(format!("{PATH} cannot be edited: {reason}")).hint("correct it, and run the command again")
}

/// Where the section is, with its marks.
fn find(text: &str) -> Result<Option<Range<usize>>> {
    // A mark inside a sentence only talks about the section.
    let marks = |mark: &'static str| -> Vec<usize> {
        text.lines().filter(|line| line.trim_end() == mark).map(|line| crate::base::json::offset(text, line)).collect()
    };
    match (&marks(BEGIN)[..], &marks(END)[..]) {
        ([], []) => Ok(None),
        (&[begin], &[end]) if begin < end => Ok(Some(begin..end + END.len())),
        _ => Err(wrong(format!("it needs one line `{BEGIN}`, and after it one line `{END}`"))),
    }
}

fn with_section(file: &[u8]) -> Result<Vec<u8>> {
    let old = text::decode(file).map_err(wrong)?;
    let newline = text::newline(old);
    let lines: Vec<&str> = [BEGIN].into_iter().chain(include_str!("section.md").lines()).chain([END]).collect();
    let section = lines.join(newline);
    let new = match find(old)? {
        None if old.is_empty() => format!("{section}{newline}"),
        None => format!("{old}{}{section}{newline}", newline.repeat(if old.ends_with('\n') { 1 } else { 2 })),
        Some(stale) => format!("{}{section}{}", &old[..stale.start], &old[stale.end..]),
    };
    let byte_order_mark = &file[..file.len() - old.len()];
    Ok([byte_order_mark, new.as_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str) -> String {
        String::from_utf8(with_section(text.as_bytes()).unwrap()).unwrap()
    }

    #[test]
    fn the_section_is_added_once_in_the_files_own_line_ends() {
        let once = edit("\u{feff}# Rules\r\nBe kind.");
        assert!(once.starts_with(&format!("\u{feff}# Rules\r\nBe kind.\r\n\r\n{BEGIN}\r\n## ")));
        assert!(!once.replace("\r\n", "").contains('\n'));
        assert_eq!(edit(&once), once);
    }

    #[test]
    fn an_old_section_is_replaced_and_the_text_around_it_kept() {
        let updated = edit(&format!("Keep `{BEGIN}` alone.\n{BEGIN}\nstale\n{END}\nAfter.\n"));
        assert_eq!(updated, format!("Keep `{BEGIN}` alone.\n{}After.\n", edit("")));
    }

    #[test]
    fn unpaired_marks_are_refused_rather_than_guessed_at() {
        for text in [format!("{BEGIN}\nmine\n"), format!("{END}\nmine\n{BEGIN}\n"), edit("").repeat(2)] {
            assert!(with_section(text.as_bytes()).is_err(), "{text}");
        }
    }
}
