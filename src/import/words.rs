//! Words as trackers and spreadsheets spell them.

/// The letters and digits of `word` in lower case, so that `In progress` and `in_progress` are one word.
pub fn plain(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
