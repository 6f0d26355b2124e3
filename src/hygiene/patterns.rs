//! Lists of path patterns with the syntax of `.gitignore`.

use gix::bstr::{BStr, ByteSlice};
use gix::glob::Pattern;
use gix::glob::pattern::Case;
use gix::glob::wildmatch::Mode;

pub(super) struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn new<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        Self(
            lines
                .into_iter()
                .filter_map(|line| Pattern::from_bytes(line.trim().trim_start_matches("./").as_bytes()))
                .collect(),
        )
    }

    /// The last pattern that matches `path` or a folder above it, unless that one starts with `!`.
    pub fn matching(&self, path: &BStr) -> Option<&Pattern> {
        let folders = path.find_iter("/").map(|end| (path[..end].as_bstr(), true));
        let levels: Vec<_> = folders
            .chain([(path, false)])
            .map(|(path, is_dir)| (path, path.rfind_byte(b'/').map(|slash| slash + 1), Some(is_dir)))
            .collect();
        let matches = |pattern: &&Pattern| {
            levels.iter().any(|&(path, name_at, is_dir)| {
                pattern.matches_repo_relative_path(path, name_at, is_dir, Case::Fold, Mode::NO_MATCH_SLASH_LITERAL)
            })
        };
        self.0.iter().rev().find(matches).filter(|pattern| !pattern.is_negative())
    }
}
