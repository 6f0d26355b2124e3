//! A builder's answer: what it did, and whether it needs a person.

use super::sentences::{Sentence, sentences, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuilderReport {
    pub conclusion: Conclusion,
    /// What the builder said before its conclusion, as written.
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Done,
    /// The task needs no change, for this reason.
    NoChange(String),
    Stuck(String),
    /// It waits for an answer.
    Question(String),
    /// It asks whether to do more. That holds nothing up if the work is there.
    Offer(String),
}

/// A result that is followed by more lines than this was said in passing, and the work went on.
const MAX_LINES_BELOW: usize = 20;

const OFFERS: [&str; 7] = [
    "would you like me to",
    "do you want me to",
    "want me to",
    "anything else",
    "should i also",
    "shall i",
    "need anything",
];

/// Straight after an offer's words, and with an "or" to follow, these ask for a decision.
const CHOOSING: [&str; 4] = ["use", "go with", "pick", "choose"];

/// With one of these, an "or" only leaves room to decline, or to ask for yet more.
const DECLINING: [&str; 5] = [" or not", "anything else", " also ", " or is ", " or are "];

/// Words after a question which show that it still waits for its answer.
const WAITING: [&str; 17] = [
    "i'll wait",
    "i will wait",
    "i need to know",
    "your answer",
    "your decision",
    "your input",
    "your reply",
    "your confirmation",
    "can't continue",
    "cannot continue",
    "can't go on",
    "cannot go on",
    "can't proceed",
    "cannot proceed",
    "without knowing",
    "before i do",
    "before i go on",
];

/// Words that lead in to a list of open questions.
const ASKING: [&str; 12] = [
    "blocked",
    "question",
    "questions",
    "need",
    "know",
    "clarify",
    "confirm",
    "decide",
    "unclear",
    "unsure",
    "please",
    "you",
];

impl BuilderReport {
    /// The part of the summary that follows the label `Summary:` or a heading of that name, if there is one.
    pub fn labelled_summary(&self) -> Option<&str> {
        let is_mark = |c: char| "#*_ ".contains(c);
        let line_starts = [0].into_iter().chain(self.summary.match_indices('\n').map(|(at, _)| at + 1));
        let after_label = |start: usize| {
            let (label, rest) = self.summary[start..].trim_start_matches(is_mark).split_at_checked("summary".len())?;
            let rest = rest.trim_start_matches(is_mark).strip_prefix([':', '\r', '\n'])?;
            label.eq_ignore_ascii_case("summary").then(|| rest.trim_start_matches("**").trim())
        };
        line_starts.filter_map(after_label).next_back()
    }

    pub fn read(answer: &str) -> Self {
        let sentences = sentences(answer);
        let closing =
            sentences.iter().rev().take_while(|sentence| sentence.below.trim().lines().nth(MAX_LINES_BELOW).is_none());
        closing
            .filter(|sentence| !is_listed_in_summary(sentence, &sentences))
            .find_map(stated)
            .or_else(|| asked(answer, &sentences))
            .unwrap_or_else(|| Self { conclusion: Conclusion::Done, summary: answer.trim().to_owned() })
    }
}

/// The report, if `sentence` begins one of the forms that the prompt asks for.
fn stated(sentence: &Sentence<'_>) -> Option<BuilderReport> {
    let (form, rest) = split_form(sentence)?;
    let mut reason = rest.trim().to_owned();
    if reason.is_empty() || reason.ends_with(':') {
        reason = format!("{reason}\n{}", sentence.below.trim().trim_end_matches('`')).trim().to_owned();
    }
    let form = form.to_lowercase();
    let is_denied = ["no", "none", "nothing", "n/a"].contains(&reason.trim_end_matches('.').to_lowercase().as_str());
    let conclusion = match form.trim().strip_prefix("done").map(|rest| rest.trim_start_matches(['.', ',', ' '])) {
        None if ["stuck", "i am stuck", "i'm stuck", "i’m stuck"].contains(&form.trim()) && !is_denied => {
            Conclusion::Stuck(reason)
        }
        Some("no change" | "no changes" | "no change needed" | "no changes needed") => Conclusion::NoChange(reason),
        None if ["no change", "no change needed", "no changes needed"].contains(&form.trim())
            && !sentence.is_list_item =>
        {
            Conclusion::NoChange(reason)
        }
        _ => return None,
    };
    Some(BuilderReport { conclusion, summary: sentence.before.trim().to_owned() })
}

/// The opening words of a line, and what follows them. `Stuck` may also be a sentence or a heading of its own.
fn split_form<'a>(sentence: &'a Sentence<'_>) -> Option<(&'a str, &'a str)> {
    let line = sentence.line.as_str();
    if !sentence.is_list_item && sentence.plain.trim_end_matches(['.', '!']).eq_ignore_ascii_case("stuck") {
        return Some(("stuck", line.split_once(' ').map_or("", |(_, rest)| rest)));
    }
    let splits = [":", "—", "–", " - "].into_iter().filter_map(|mark| line.split_once(mark));
    splits.min_by_key(|(form, _)| form.len())
}

/// The report, if the answer ends with a question. Choices to pick from and a "Let me know" may follow it.
fn asked(answer: &str, sentences: &[Sentence<'_>]) -> Option<BuilderReport> {
    let is_question = |sentence: &Sentence<'_>| sentence.plain.ends_with(['?', '？']);
    let trails = |sentence: &Sentence<'_>| {
        let lower = sentence.plain.to_lowercase();
        sentence.is_list_item
            || ["let me know", "please ", "once ", "tell me"].iter().any(|start| lower.starts_with(start))
            || WAITING.iter().any(|words| lower.contains(words))
    };
    let ending = sentences.iter().rev().take_while(|sentence| is_question(sentence) || trails(sentence));
    let first = ending.filter(|sentence| is_question(sentence)).last()?;
    if is_listed_in_summary(first, sentences) {
        return None;
    }
    let question = answer[first.before.len()..].trim().to_owned();
    let lower = first.plain.to_lowercase();
    let after_offer = OFFERS.iter().filter_map(|offer| Some(lower.split_once(offer)?.1.trim_start()));
    let mut choices = after_offer.filter(|rest| rest.contains(" or "));
    // An agent that has finished says so, as it was told to. Otherwise it asks how to go on.
    let has_finished = words(first.before).any(|word| word == "summary")
        || sentences.iter().any(|sentence| sentence.plain.trim_end_matches(['.', '!']).eq_ignore_ascii_case("done"));
    let is_unfinished = !has_finished && !DECLINING.iter().any(|words| lower.contains(words));
    let is_choice = lower.starts_with("which")
        || choices.any(|rest| is_unfinished || CHOOSING.iter().any(|verb| rest.starts_with(verb)));
    let waits = WAITING.iter().any(|words| question.to_lowercase().contains(words));
    let is_offer = OFFERS.iter().any(|offer| lower.contains(offer)) && !is_choice && !waits;
    let conclusion = if is_offer { Conclusion::Offer(question) } else { Conclusion::Question(question) };
    Some(BuilderReport { conclusion, summary: first.before.trim().to_owned() })
}

/// Whether `item` is in a list of what was made, as under "Summary: I added these entries to the FAQ:".
fn is_listed_in_summary(item: &Sentence<'_>, sentences: &[Sentence<'_>]) -> bool {
    let says = |text: &str, wanted: &[&str]| words(text).any(|word| wanted.contains(&word.as_str()));
    let mut paragraph = item.before.trim_end().lines().rev().take_while(|line| !line.trim().is_empty());
    let mut above = sentences.iter().rev().filter(|sentence| sentence.before.len() < item.before.len());
    let names_contents = |lead_in: &Sentence<'_>| {
        lead_in.plain.ends_with(':') && lead_in.plain.contains(' ') && !says(&lead_in.plain, &ASKING)
    };
    item.is_list_item
        && paragraph.any(|line| says(line, &["summary"]))
        && above.find(|sentence| !sentence.is_list_item).is_some_and(names_contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_conclusion_is_read_with_its_reason() {
        let text = |text: &str| text.to_owned();
        for (answer, conclusion) in [
            ("Stuck: no key", Conclusion::Stuck(text("no key"))),
            ("I tried twice. **Stuck:** no `API_KEY`. Sorry.", Conclusion::Stuck(text("no `API_KEY`. Sorry."))),
            ("```\nStuck: no key\n```", Conclusion::Stuck(text("no key"))),
            ("Stuck:\n- no key\n- no host", Conclusion::Stuck(text("- no key\n- no host"))),
            ("**Done. No change:** it is there", Conclusion::NoChange(text("it is there"))),
            ("`Done. No change: it is there`\nTokens: 3k", Conclusion::NoChange(text("it is there"))),
            ("I looked. Which port?\n1. 80\n2. 443", Conclusion::Question(text("Which port?\n1. 80\n2. 443"))),
            ("Added it.\n\nWant me to add docs?", Conclusion::Offer(text("Want me to add docs?"))),
            ("Want me to say how to use it, or not?", Conclusion::Offer(text("Want me to say how to use it, or not?"))),
            ("Shall I go with A or B?", Conclusion::Question(text("Shall I go with A or B?"))),
            ("A stub. Shall I use Postgres or SQLite?", Conclusion::Question(text("Shall I use Postgres or SQLite?"))),
            ("Shall I drop it? I'll wait.", Conclusion::Question(text("Shall I drop it? I'll wait."))),
            ("I am stuck: no key", Conclusion::Stuck(text("no key"))),
            ("Why did it fail? The lock leaked. I closed it.", Conclusion::Done),
            ("I could not do it.\n**Stuck**\nNo key.", Conclusion::Stuck(text("No key."))),
            ("Stuck. No key.", Conclusion::Stuck(text("No key."))),
            ("Stuck - no key: none is set", Conclusion::Stuck(text("no key: none is set"))),
            ("Which port? I need your answer.", Conclusion::Question(text("Which port? I need your answer."))),
            ("Summary: began.\nI need to know:\n- Which port?", Conclusion::Question(text("- Which port?"))),
            ("Summary: Added an FAQ:\n- How do I log in?\n- What does it cost?", Conclusion::Done),
            ("Summary: Added two states:\n- Idle: no job\n- Stuck: no heartbeat", Conclusion::Done),
            ("Summary:\n- Added a stub\n- Stuck: no key\n\nDone.", Conclusion::Stuck(text("no key"))),
            ("Summary: a stub.\n\nStill open:\n1. Which port?", Conclusion::Question(text("1. Which port?"))),
            ("The test prints:\nStuck: no key", Conclusion::Done),
            ("> Stuck: no key\n\nNot any more.", Conclusion::Done),
            ("- Stuck: none\n- No change: the API", Conclusion::Done),
        ] {
            assert_eq!(BuilderReport::read(answer).conclusion, conclusion, "{answer}");
        }
    }

    #[test]
    fn a_choice_waits_for_its_answer_unless_the_work_is_summed_up() {
        let conclusion = |answer: &str| BuilderReport::read(answer).conclusion;
        for answer in [
            "Do you want me to delete the old table or keep it?",
            "I added the column. Should I also drop the old one? I cannot go on without knowing.",
            "Would you like me to use Redis or memory for the counters? I cannot go on without knowing.",
            "Summary: Began it.\n\nShall I drop the table? Before I do, I need your word.",
        ] {
            assert!(matches!(conclusion(answer), Conclusion::Question(_)), "{answer}");
        }
        for answer in [
            "Summary: Added it.\n\nWould you like me to add tests or update the docs?",
            "## Summary of changes\n\nAdded it.\n\nWould you like me to add tests or update the docs?",
            "Done. All tests pass. Do you want me to push it or open a PR?",
            "Added it. Want me to add docs, or is this enough?",
            "Added it. Would you like me to also add tests or docs?",
        ] {
            assert!(matches!(conclusion(answer), Conclusion::Offer(_)), "{answer}");
        }
    }

    #[test]
    fn a_labelled_summary_starts_after_its_label() {
        for answer in ["noise\nSummary: Added it.", "**Summary:** Added it.", "Hi.\n\n## Summary\n\nAdded it."] {
            assert_eq!(BuilderReport::read(answer).labelled_summary(), Some("Added it."), "{answer}");
        }
        assert_eq!(BuilderReport::read("Summary of tests: 3 passed").labelled_summary(), None);
    }

    #[test]
    fn the_summary_leaves_out_an_offer() {
        assert_eq!(BuilderReport::read("Added **it**. Shall I go on?").summary, "Added **it**.");
    }
}
