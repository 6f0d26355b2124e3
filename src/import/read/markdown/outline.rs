//! The structure of a Markdown file: its headings, its checkbox entries, and the text under each.

use crate::base::{Result, text};
use crate::import::item::check_count;
use crate::import::read::unreadable;

/// A heading labels each of its entries, so a long one would be stored many times over.
const MAX_HEADING: usize = 120;

pub struct Outline<'a> {
    /// In the file's order. The first has no heading, and holds what comes before any.
    pub sections: Vec<Section<'a>>,
    pub entries: Vec<Entry<'a>>,
}

/// A heading, and what follows it up to the next heading of any level.
#[derive(Default)]
pub struct Section<'a> {
    pub line: usize,
    pub level: usize,
    pub heading: String,
    /// The lines that belong to no entry.
    pub prose: Vec<OutlineLine<'a>>,
    pub has_entries: bool,
}

pub struct OutlineLine<'a> {
    pub number: usize,
    pub indent: usize,
    pub text: &'a str,
    pub is_code: bool,
}

impl OutlineLine<'_> {
    /// Whether it was perhaps meant as an entry.
    pub fn has_box(&self) -> bool {
        ["[ ]", "[]", "[x]", "[X]"].iter().any(|mark| self.text.contains(mark))
    }
}

/// A list entry with a checkbox.
pub struct Entry<'a> {
    pub line: usize,
    /// What stands in the box, which is a space if nothing does.
    pub mark: char,
    /// A star follows the box, which is how Kiro marks a task as optional.
    pub is_starred: bool,
    pub is_struck: bool,
    /// The number of an entry in a numbered list, or else empty.
    pub list_number: &'a str,
    pub text: &'a str,
    /// The indented lines under it that are not entries themselves.
    pub body: Vec<OutlineLine<'a>>,
    /// The entry that it is nested under.
    pub parent: Option<usize>,
    pub section: usize,
}

impl<'a> Outline<'a> {
    pub fn parse(file: &str, text: &'a str) -> Result<Self> {
        let mut outline = Self { sections: vec![Section::default()], entries: Vec::new() };
        let mut enclosing: Vec<Enclosing> = Vec::new();
        let mut block: Option<Block<'_>> = None;
        let mut is_in_paragraph = false;
        for (number, line) in (1..).zip(text.lines()) {
            let content = line.trim();
            if block.is_none() && !content.is_empty() && !(is_in_paragraph && is_wrapped_text(content)) {
                enclosing.truncate(enclosing.partition_point(|outer| outer.indent < indent(line)));
            }
            let parent = enclosing.last().map(|outer| outer.entry);
            if let Some(open) = &mut block {
                open.hides_entry |= is_entry(line);
                outline.add_line(parent, OutlineLine { number, indent: indent(line), text: content, is_code: true });
                block.take_if(|open| open.is_closed_by(content));
            } else if let Some(opened) = Block::opened_by(number, content) {
                block = Some(opened);
                outline.add_line(parent, OutlineLine { number, indent: indent(line), text: content, is_code: true });
            } else if line.starts_with("<<<<<<<") {
                return Err(unreadable(file, Some(number), "an unresolved merge conflict"));
            } else if let Some(entry) = Entry::parse(number, line) {
                check_count(outline.entries.len() + 1)?;
                let section = outline.sections.len() - 1;
                outline.sections[section].has_entries = true;
                enclosing.push(Enclosing { indent: indent(line), entry: outline.entries.len() });
                outline.entries.push(Entry { parent, section, ..entry });
            } else if let Some(section) = Section::parse(number, content).filter(|_| parent.is_none()) {
                outline.sections.push(section);
            } else {
                outline.add_line(parent, OutlineLine { number, indent: indent(line), text: content, is_code: false });
            }
            is_in_paragraph = !content.is_empty() && block.is_none();
        }
        match block {
            Some(open) if open.hides_entry => {
                Err(unreadable(file, Some(open.line), "a code block or a comment is never closed, and hides tasks"))
            }
            _ => Ok(outline),
        }
    }

    fn add_line(&mut self, entry: Option<usize>, line: OutlineLine<'a>) {
        let lines = match entry {
            Some(entry) => &mut self.entries[entry].body,
            None => &mut self.sections.last_mut().expect("an outline starts with a section").prose,
        };
        if !line.text.is_empty() || lines.last().is_some_and(|last| !last.text.is_empty()) {
            lines.push(line);
        }
    }

    /// All that stands before the first entry, less the headings that only lead up to it.
    pub fn preamble(&self) -> String {
        let Some(first) = self.entries.first() else { return String::new() };
        let mut preamble = String::new();
        for section in &self.sections[..=first.section] {
            let prose = join(section.prose.iter().filter(|line| line.number < first.line && line.text != "---"));
            if section.level == 1 || (section.level > 1 && !prose.is_empty()) {
                preamble += &format!("{} {}\n\n", "#".repeat(section.level), section.heading);
            }
            if !prose.is_empty() {
                preamble.extend([&prose, "\n\n"]);
            }
        }
        preamble.trim().to_owned()
    }
}

/// Whether a line goes on with the one above it, which Markdown allows with no indent. People also put a label such as
/// `Backend:` there, or a remark on the order of tasks.
fn is_wrapped_text(content: &str) -> bool {
    let starts_as_prose = content.starts_with(|c: char| c.is_alphanumeric() || "(\"'`".contains(c));
    let is_other = content.starts_with("```") || bullet(content).is_some() || leading_id(content).is_some();
    starts_as_prose && !is_other && !content.ends_with(':')
}

/// The lines as one text.
pub fn join<'a>(lines: impl IntoIterator<Item = &'a OutlineLine<'a>>) -> String {
    lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// An entry that more indented lines belong to.
struct Enclosing {
    indent: usize,
    entry: usize,
}

/// A fenced code block or a comment, in which nothing is a task.
struct Block<'a> {
    line: usize,
    end: &'a str,
    hides_entry: bool,
}

impl<'a> Block<'a> {
    const COMMENT_END: &'static str = "-->";

    fn opened_by(line: usize, content: &'a str) -> Option<Self> {
        let fence = &content[..content.len() - content.trim_start_matches(['`', '~']).len()];
        let end = if content.starts_with("<!--") {
            Self::COMMENT_END
        } else if fence.starts_with("```") || fence.starts_with("~~~") {
            fence
        } else {
            return None;
        };
        let is_closed_at_once = content[fence.len()..].contains(end);
        (!is_closed_at_once).then_some(Self { line, end, hides_entry: false })
    }

    fn is_closed_by(&self, content: &str) -> bool {
        if self.end == Self::COMMENT_END { content.contains(self.end) } else { content.ends_with(self.end) }
    }
}

impl Section<'_> {
    fn parse(line: usize, content: &str) -> Option<Self> {
        let rest = content.trim_start_matches('#');
        let level = content.len() - rest.len();
        // `#12` is a reference, and `#tag` a tag.
        if level == 0 || (level == 1 && !rest.starts_with(char::is_whitespace)) {
            return None;
        }
        let heading = text::truncate(&text::fold(rest.trim_end_matches('#')), MAX_HEADING).into_owned();
        Some(Self { line, level, heading, ..Self::default() })
    }

    /// A top-level heading is the document's title, which would label every task.
    pub fn label(&self) -> Option<String> {
        (self.level > 1).then(|| self.heading.clone())
    }
}

impl<'a> Entry<'a> {
    fn parse(line: usize, content: &'a str) -> Option<Self> {
        let (list_number, rest) = bullet(content)?;
        let (inside, rest) = rest.strip_prefix('[')?.split_once(']')?;
        let mut marks = inside.trim().chars().filter(|mark| *mark != '\u{fe0f}');
        let mark = marks.next().unwrap_or(' ');
        let is_link = rest.starts_with(['(', ':']) || (rest.starts_with('[') && !rest.starts_with("[P]"));
        if is_link || mark.is_ascii_digit() || marks.next().is_some() {
            return None;
        }
        let after_star = rest.trim_start().trim_start_matches('\\').strip_prefix('*');
        let after_star = after_star.filter(|rest| rest.starts_with(char::is_whitespace));
        let text = after_star.unwrap_or(rest).trim();
        let struck = text.strip_prefix("~~").and_then(|text| text.strip_suffix("~~"));
        Some(Self {
            line,
            mark,
            is_starred: after_star.is_some(),
            is_struck: struck.is_some(),
            list_number,
            text: struck.unwrap_or(text),
            body: Vec::new(),
            parent: None,
            section: 0,
        })
    }

    pub fn is_ticked(&self) -> bool {
        matches!(self.mark, 'x' | 'X' | '✓' | '✔' | '✅')
    }
}

pub fn is_entry(line: &str) -> bool {
    Entry::parse(0, line).is_some()
}

/// The number of a list entry, if it has one, and what follows its `-`, `*`, `+`, `1.` or `1)`.
pub fn bullet(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &line[..line.len() - after_number.len()];
    let marks: &[char] = if number.is_empty() { &['-', '*', '+', '•', '–'] } else { &['.', ')'] };
    let rest = after_number.strip_prefix(marks)?;
    rest.starts_with([' ', '\t', '\u{a0}', '[']).then(|| (number, rest.trim_start()))
}

/// The first word of `text` if it has the form of an ID, such as `T001`, `API-2` or `1.2`, and what follows it.
pub fn leading_id(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(['*', '_', '`', '[', '#', '~']);
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-').unwrap_or(text.len());
    let id = text[..end].trim_end_matches(['.', '-']);
    let rest = text[end..].trim_start_matches(['*', '_', '`', ']', ')', ':']);
    let number = id.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-');
    // One letter may follow a number, as in `T012a`, but `2FA` is a word.
    let is_number = number.split('.').all(|part| {
        let digits = part.strip_suffix(|c: char| c.is_ascii_lowercase()).unwrap_or(part);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    });
    let is_whole_word = !text[end..].starts_with(char::is_alphanumeric);
    (is_number && is_whole_word && id.len() <= 30).then(|| (id, rest.trim_start_matches([' ', '\t', '\u{a0}'])))
}

/// What stands before the number of an ID.
pub fn id_prefix(id: &str) -> &str {
    id.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default()
}

fn indent(line: &str) -> usize {
    let spaces = line.chars().take_while(|c| c.is_whitespace());
    spaces.fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 })
}
