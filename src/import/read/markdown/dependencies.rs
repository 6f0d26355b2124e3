//! Prerequisites that a list states in words: `(depends on T002, T003)`, `after "Serve it"`, `Blocked by: 1.1-1.4`.
//!
//! The same words also occur in prose, as in "retry after a failure". So a clause is either *certain*, and then a name
//! in it that is no task holds its entry back, or it counts only as far as it names tasks or has the form of their IDs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use super::outline::{Outline, OutlineLine, bullet, id_prefix, leading_id};
use crate::base::Result;
use crate::import::ImportSource;

/// These say that a prerequisite follows.
const PHRASES: [&str; 5] = ["depends on", "depends upon", "dependent on", "blocked by", "blocked on"];
/// These say so for certain only with a colon.
const LABELS: [&str; 10] = [
    "after",
    "dependencies",
    "dependency",
    "depends",
    "deps",
    "needs",
    "prerequisite",
    "prerequisites",
    "requires",
    "waits for",
];
const DECORATION: [char; 12] = [' ', '\t', '\u{a0}', '*', '_', '`', '"', '\'', '“', '”', '‘', '’'];
const NOTHING: [&str; 7] = ["", "-", "–", "—", "none", "nothing", "n/a"];

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The list's order already makes each entry wait for those before it.
    Ordered,
    /// Only words can make an entry wait.
    Unordered,
}

/// The names by which entries call each other. Each gives an item's position, or `None` if several bear it.
#[derive(Default)]
pub struct Index {
    ids: HashMap<String, Option<usize>>,
    titles: HashMap<String, Option<usize>>,
    /// What the IDs have before their number: `t` for `T001`.
    prefixes: HashSet<String>,
}

struct Clause<'a> {
    /// Where its keyword starts.
    start: usize,
    keyword: &'static str,
    /// All up to the next keyword or the end of the line.
    rest: &'a str,
    /// It stands in brackets, or after a punctuation mark, or opens the line.
    is_set_off: bool,
    has_colon: bool,
}

/// The lines of an entry that are yet to be read.
type Lines<'a> = VecDeque<&'a OutlineLine<'a>>;

/// What a clause names.
#[derive(Default)]
struct Named {
    items: Vec<Range<usize>>,
    unknown: Vec<String>,
}

impl Index {
    pub fn add_id(&mut self, id: &str, item: usize) {
        if !id.is_empty() {
            self.prefixes.insert(id_prefix(id).to_lowercase());
            add(&mut self.ids, id, item);
        }
    }

    pub fn add_title(&mut self, title: &str, item: usize) {
        add(&mut self.titles, title, item);
    }

    pub fn find_id(&self, id: &str) -> Option<usize> {
        *self.ids.get(&normalize(id))?
    }

    /// Gives the item at `at` the prerequisites that its title and its `body` state.
    pub fn link(&self, source: &mut ImportSource, at: usize, body: &[OutlineLine<'_>], style: Style) -> Result<()> {
        let mut lines: Lines<'_> = body.iter().filter(|line| !line.is_code && !line.text.is_empty()).collect();
        let title = with_wrapped_rest(&source.items[at].title, &mut lines);
        for clause in clauses(&title) {
            let is_certain = clause.is_certain()
                || (style == Style::Unordered && PHRASES.contains(&clause.keyword))
                || (style == Style::Unordered && clause.keyword == "after" && clause.is_set_off && clause.start > 0);
            let named = self.resolve(clause.rest, is_certain);
            let is_prose = named.is_empty() && !is_certain && !clause.rest.trim().is_empty();
            if is_prose && style == Style::Unordered && clause.keyword == "after" && !source.items[at].state.is_closed()
            {
                let words = sentence(clause.rest);
                let note = format!("`after {}` names no task, so it makes no edge", words.trim());
                source.notes.push(source.items[at].note(note));
            }
            named.add_to(source, at, style)?;
        }
        while let Some(line) = lines.pop_front() {
            let text = with_wrapped_rest(unlisted(line), &mut lines);
            for clause in clauses(&text) {
                self.resolve(clause.rest, clause.is_certain()).add_to(source, at, style)?;
                if clause.is_certain() && clause.rest.trim_matches(DECORATION).is_empty() {
                    self.resolve_list(line, &mut lines).iter().try_for_each(|named| named.add_to(source, at, style))?;
                }
            }
        }
        Ok(())
    }

    /// The names that follow `label` as a list of their own. Where bullets do not show its end, a line with no name does.
    fn resolve_list(&self, label: &OutlineLine<'_>, lines: &mut Lines<'_>) -> Vec<Named> {
        let Some(first) = lines.pop_front() else { return Vec::new() };
        let is_bullet = |line: &OutlineLine<'_>| bullet(line.text).is_some();
        let is_own_list = is_bullet(first) && (first.indent > label.indent || !is_bullet(label));
        let is_item = |line: &OutlineLine<'_>| is_own_list && is_bullet(line) && line.indent == first.indent;
        let goes_on = |line: &OutlineLine<'_>| {
            is_item(line) || line.indent > first.indent || !self.resolve(unlisted(line), false).is_empty()
        };
        let mut named = vec![self.resolve(unlisted(first), true)];
        while let Some(line) = lines.pop_front_if(|line| goes_on(line)) {
            named.push(self.resolve(unlisted(line), is_item(line)));
        }
        named
    }

    /// Follows the lines outside any entry that start with IDs: `T008 depends on T003`, `T008 blocks T009`.
    pub fn link_remarks(&self, source: &mut ImportSource, outline: &Outline<'_>) -> Result<()> {
        let lines = outline.sections.iter().flat_map(|section| &section.prose).filter(|line| !line.is_code);
        for line in lines.map(unlisted).filter(|line| leading_id(line).is_some()) {
            let (waiting, needed) = match (line.split_once(" blocks "), clauses(line).first()) {
                (Some((needed, waiting)), _) => (waiting, needed),
                (None, Some(clause)) => (&line[..clause.start], clause.rest),
                (None, None) => continue,
            };
            let needed = self.resolve(needed, false);
            if needed.is_empty() {
                continue;
            }
            for at in self.resolve(waiting, false).items.into_iter().flatten() {
                needed.add_to(source, at, Style::Ordered)?;
            }
        }
        Ok(())
    }

    fn resolve(&self, rest: &str, is_certain: bool) -> Named {
        let mut named = Named::default();
        let sentence = sentence(rest).replace(" — ", " - ").replace(" – ", " - ");
        let lists = sentence.split(" - ").enumerate().flat_map(|(dashes, text)| {
            text.split(';').enumerate().map(move |(semicolons, list)| (dashes, semicolons, list))
        });
        for (dashes, semicolons, list) in lists {
            // What follows a dash may be a remark. So may what follows a semicolon, unless it is written like a title.
            let is_like_title = list.trim_start().starts_with(char::is_uppercase) && !list.contains(':');
            let is_certain = is_certain && dashes == 0 && (semicolons == 0 || is_like_title);
            // A title may itself hold a comma or an "and".
            if let Some(items) = self.find(list) {
                named.items.push(items);
                continue;
            }
            for part in list.split([',', '&', '+']) {
                let names = if self.find(part).is_some() { vec![part] } else { part.split(" and ").collect() };
                names.into_iter().for_each(|name| self.resolve_name(name, is_certain, &mut named));
            }
        }
        named
    }

    fn resolve_name(&self, name: &str, is_certain: bool, named: &mut Named) {
        if let Some(items) = self.find(name) {
            return named.items.push(items);
        }
        // IDs may stand among other words, as in "after task 3 is merged".
        let words: Vec<&str> = name.split([' ', '/']).collect();
        let mut has_id = false;
        for (at, word) in words.iter().enumerate() {
            let is_called_task = at > 0 && is_task_word(words[at - 1]);
            let is_whole = words.iter().filter(|word| !word.is_empty()).take(2).count() == 1;
            let first = word.split(['-', '–']).next().filter(|first| leading_id(first).is_some()).unwrap_or(word);
            let Some((id, _)) = leading_id(first) else { continue };
            let prefix = id_prefix(id).to_lowercase();
            let is_like_ours =
                self.prefixes.contains(&prefix) && (!prefix.is_empty() || (is_whole && id.contains('.')));
            if is_called_task || is_like_ours || ((is_certain || word.starts_with('#')) && self.find(word).is_some()) {
                has_id = true;
                match self.find(word) {
                    Some(items) => named.items.push(items),
                    None => named.unknown.push(trim(word).to_owned()),
                }
            }
        }
        let normal = normalize(name);
        if !has_id && !NOTHING.contains(&normal.as_str()) && (is_certain || self.titles.contains_key(&normal)) {
            named.unknown.push(trim(name).to_owned());
        }
    }

    /// The items that `name` stands for as a whole: one by its title or ID, or a range such as `T004-T007`.
    fn find(&self, name: &str) -> Option<Range<usize>> {
        let name = normalize(name);
        let bare = name.split_once(' ').filter(|(word, _)| is_task_word(word)).map_or(name.as_str(), |(_, rest)| rest);
        let by_title = |title: &str| *self.titles.get(&normalize(title))?;
        if let Some(item) = by_title(&name).or_else(|| self.find_id(bare)).or_else(|| by_title(bare)) {
            return Some(item..item + 1);
        }
        ["-", "–", "..", " to ", " through "].into_iter().find_map(|dash| {
            let (first, last) = bare.split_once(dash)?;
            let (first, last) = (self.find_id(first)?, self.find_id(last)?);
            (first <= last).then_some(first..last + 1)
        })
    }
}

impl Named {
    fn is_empty(&self) -> bool {
        self.items.is_empty() && self.unknown.is_empty()
    }

    fn add_to(&self, source: &mut ImportSource, at: usize, style: Style) -> Result<()> {
        for items in &self.items {
            source.add_prerequisites(at, items.clone().filter(|other| *other != at))?;
        }
        for name in &self.unknown {
            // A plain list may name a task of the graph. A spec's numbers mean nothing outside it.
            let may_be_in_graph = style == Style::Unordered && name.contains(char::is_numeric) && !name.contains(' ');
            let item = &mut source.items[at];
            if may_be_in_graph && !id_prefix(name).is_empty() {
                item.start.push(name.clone());
            } else {
                item.unresolved.push(name.clone());
            }
        }
        source.count_edges(self.unknown.len())
    }
}

impl Clause<'_> {
    fn is_certain(&self) -> bool {
        self.is_set_off && (self.has_colon || PHRASES.contains(&self.keyword))
    }
}

/// `title` up to a clause that is set off from it, which is the name that other entries call it by.
pub fn without_clause(title: &str) -> &str {
    let names_prerequisites = |clause: &Clause<'_>| clause.is_set_off || PHRASES.contains(&clause.keyword);
    let clause = clauses(title).into_iter().find(|clause| clause.start > 0 && names_prerequisites(clause));
    let name =
        clause.map_or("", |clause| title[..clause.start].trim_end_matches(|c| is_separator(c) || " *_".contains(c)));
    if name.is_empty() { title } else { name }
}

fn clauses(line: &str) -> Vec<Clause<'_>> {
    let lower = line.to_ascii_lowercase();
    let mut found: Vec<(usize, &'static str)> = Vec::new();
    for keyword in PHRASES.into_iter().chain(LABELS) {
        for start in memchr::memmem::find_iter(lower.as_bytes(), keyword) {
            let before = lower[..start].trim_end_matches('_');
            let after = lower[start + keyword.len()..].trim_start_matches('_');
            let joins_word = |c: char| c.is_alphanumeric() || c == '-' || c == '`';
            if !before.ends_with(joins_word) && !after.starts_with(joins_word) {
                found.push((start, keyword));
            }
        }
    }
    // The sort is stable, so "depends on" stays ahead of "depends".
    found.sort_by_key(|(start, _)| *start);
    found.dedup_by_key(|(start, _)| *start);
    let ends = found.iter().skip(1).map(|(start, _)| *start).chain([line.len()]);
    let clause = |(&(start, keyword), end): (&(usize, &'static str), usize)| {
        let before = line[..start].trim_end_matches([' ', '\t', '\u{a0}', '*', '_']);
        let rest = line[start + keyword.len()..end].trim_start_matches(['*', '_', ' ']);
        Clause {
            start,
            keyword,
            rest: rest.trim_start_matches(':'),
            is_set_off: before.is_empty() || before.ends_with(is_separator) || ends_with_this_task(before),
            has_colon: rest.starts_with(':'),
        }
    };
    found.iter().zip(ends).map(clause).collect()
}

/// `text` up to the end of its sentence or of the brackets around it, without the remarks in parentheses.
fn sentence(text: &str) -> String {
    let text = text.split(". ").next().unwrap_or_default();
    let mut sentence = String::new();
    let (mut parentheses, mut brackets) = (0, 0);
    for c in text.chars() {
        match c {
            ')' if parentheses == 0 => break,
            ']' if brackets == 0 => break,
            '(' => parentheses += 1,
            ')' => parentheses -= 1,
            '[' => brackets += 1,
            ']' => brackets -= 1,
            _ if parentheses == 0 => sentence.push(c),
            _ => {}
        }
    }
    sentence
}

/// `line`, and those of the `lines` that go on with a list of names which it leaves unfinished.
fn with_wrapped_rest(line: &str, lines: &mut Lines<'_>) -> String {
    let mut text = line.to_owned();
    if !clauses(line).iter().any(|clause| clause.is_set_off || PHRASES.contains(&clause.keyword)) {
        return text;
    }
    let goes_on = |text: &str, next: &str| {
        [",", ";", "&", " and", " on", " by", "(after"].iter().any(|ending| text.ends_with(ending))
            || next.starts_with("and ")
            || (next.contains(')') && !next.contains('('))
    };
    while let Some(next) = lines.pop_front_if(|next| bullet(next.text).is_none() && goes_on(&text, next.text)) {
        text.extend([" ", next.text]);
    }
    text
}

/// As before the keyword in "This task depends on" and "This step is blocked by".
fn ends_with_this_task(text: &str) -> bool {
    let mut words = text.trim_end_matches(" is").rsplit(' ');
    words.next().is_some_and(is_task_word) && words.next().is_some_and(|word| word.eq_ignore_ascii_case("this"))
}

fn is_separator(c: char) -> bool {
    "([,;:.|-–—".contains(c)
}

fn is_task_word(word: &str) -> bool {
    ["task", "tasks", "step", "steps", "item", "items"].iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn unlisted<'a>(line: &OutlineLine<'a>) -> &'a str {
    bullet(line.text).map_or(line.text, |(_, rest)| rest)
}

fn trim(name: &str) -> &str {
    name.trim_matches(|c| DECORATION.contains(&c) || ".:#".contains(c))
}

fn normalize(name: &str) -> String {
    crate::base::text::fold(&trim(name).replace(['`', '*'], "")).to_lowercase()
}

fn add(names: &mut HashMap<String, Option<usize>>, name: &str, item: usize) {
    let name = normalize(name);
    if !name.is_empty() {
        let bearer = names.entry(name).or_insert(Some(item));
        bearer.take_if(|other| *other != item);
    }
}
