//! Keeps secrets out of what we commit. Records are permanent, and our own pushes pass no hook.

use std::collections::HashSet;

use crate::base::Result;
use crate::hygiene;
use crate::model::record::{Branch, Item};
use crate::model::{Content, Snapshot, Transaction};
use crate::store::Origin;

/// A graph is searched in pieces of this many bytes, so as not to copy all of it.
const PIECE: usize = 1 << 20;
/// Neighbouring pieces share more than any secret is long.
const OVERLAP: usize = 1 << 16;

pub fn refuse_secrets(origin: &Origin, snapshot: &Snapshot, transaction: &Transaction) -> Result<()> {
    // Only new lines count: a secret that another client once wrote must not stop a holder from renewing or releasing.
    let check = |place: &str, new: &str, old: &dyn Fn() -> Option<Vec<u8>>| {
        let scan = |text: &str| hygiene::check_text(&unescaped(text), place, &snapshot.policy);
        pieces(new).try_for_each(scan).or_else(|_| {
            let old = String::from_utf8_lossy(&old().unwrap_or_default()).into_owned();
            let old: HashSet<&str> = old.lines().map(|line| line.trim_end_matches(',')).collect();
            scan(&new.lines().filter(|line| !old.contains(line.trim_end_matches(','))).collect::<Vec<_>>().join("\n"))
        })
    };
    for write in &transaction.records {
        let stored = snapshot
            .records
            .get(&Item::new(write.record.kind, &write.record.id))
            .and_then(|observed| observed.stored());
        let old = || stored.map(|stored| stored.record().to_file().into_bytes());
        check(
            &format!("the record of {}", write.record.id),
            &format!("{}{}", write.record.to_file(), write.subject),
            &old,
        )?;
    }
    if let Some(write) = &transaction.journal {
        write.events.iter().try_for_each(|(_, event)| check("the journal", event, &|| None))?;
        for (path, file) in write.files.iter().filter_map(|(path, file)| Some((path, file.as_ref()?))) {
            check("the journal", file, &|| Some(snapshot.journal().ok()?.file(path)?.to_vec()))?;
        }
    }
    // The archive takes only what the store has already.
    let branches = transaction.branches.iter().filter(|write| !Branch::is_archive(&write.branch));
    for (write, commit) in branches.filter_map(|write| Some((write, write.commit.as_ref()?))) {
        for (path, content) in &commit.files {
            let new = match content {
                Content::Removed => continue,
                Content::Bytes(bytes) => String::from_utf8_lossy(bytes),
                Content::Ledger(entry) => entry.evidence.as_str().into(),
            };
            check(path, &new, &|| origin.file(&origin.repo, write.base?, path).ok()?)?;
        }
    }
    Ok(())
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let piece = |start: usize| text.floor_char_boundary(start)..text.floor_char_boundary(start + PIECE + OVERLAP);
    (0..text.len()).step_by(PIECE).map(move |start| &text[piece(start)])
}

/// JSON `text` without the escapes that would run into a secret beside them. Its lines keep their numbers.
fn unescaped(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut plain = String::with_capacity(text.len());
    plain.extend(parts.next());
    for part in parts {
        match part.strip_prefix(['n', 't']) {
            Some(rest) => plain.extend([" ", rest]),
            None if part.starts_with('"') => plain.push_str(part),
            None => plain.extend(["\\", part]),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn some_piece_has_the_whole_of_a_word_wherever_it_stands() {
        for before in [0, PIECE / 2 - 3, PIECE / 2, PIECE - 2] {
            let text = "é".repeat(before) + "a-secret" + &"é".repeat(9);
            assert!(pieces(&text).any(|piece| piece.contains("a-secret")), "after {before}");
        }
    }
}
