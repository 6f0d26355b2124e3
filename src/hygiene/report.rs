//! What the rules found, and the refusal that says so.

use std::fmt;

use serde::Serialize;

use crate::base::{Error, Oid, Problem, Result, text};
use crate::model::plan::policy::hygiene::{Hygiene, Level};

crate::words! {
    /// Each is named as the policy key that sets its level.
    Rule, "rule" {
        Trailers = "trailers",
        Author = "author",
        NulBytes = "nulBytes",
        Secrets = "secrets",
        Paths = "paths",
        Size = "size",
    }
}

impl Rule {
    pub fn level(self, rules: &Hygiene) -> Level {
        match self {
            Self::Trailers => rules.trailers,
            Self::Author => rules.author,
            Self::NulBytes => rules.nul_bytes,
            Self::Secrets => rules.secrets,
            Self::Paths => rules.paths,
            Self::Size => rules.size,
        }
    }

    pub(super) fn is_on(self, rules: &Hygiene) -> bool {
        self.level(rules) != Level::Off
    }
}

/// One broken rule. It never holds a secret.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// `None` for what is not committed yet.
    pub commit: Option<Oid>,
    pub rule: Rule,
    /// A path, or `message`, `author` or `commit`.
    pub place: String,
    pub line: Option<usize>,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub(super) fn new(
        rule: Rule,
        place: impl fmt::Display,
        message: impl fmt::Display,
        fix: impl fmt::Display,
    ) -> Self {
        // A path or an author's name can hold a secret too.
        let [place, message, fix] =
            [place.to_string(), message.to_string(), fix.to_string()].map(|text| super::mask_secrets(&text));
        Self { commit: None, rule, place, line: None, message, fix }
    }

    pub(super) fn on_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    fn problem(&self) -> Problem {
        let commit = self.commit.map(|commit| format!(" in commit {}", commit.short())).unwrap_or_default();
        Problem::new(&self.place, self.line, format!("[{}] {}{commit}; {}", self.rule, self.message, self.fix))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem().fmt(f)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct HygieneReport {
    /// How many commits were checked.
    pub commits: usize,
    pub faults: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl HygieneReport {
    /// Files each finding at the level that the policy gives its rule.
    pub(super) fn add(&mut self, rules: &Hygiene, commit: Option<Oid>, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            match finding.rule.level(rules) {
                Level::Refuse => self.faults.push(Finding { commit, ..finding }),
                Level::Warn => self.warnings.push(Finding { commit, ..finding }),
                Level::Off => {}
            }
        }
    }

    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.commits += other.commits;
        self.faults.extend(other.faults);
        self.warnings.extend(other.warnings);
        self
    }

    /// The warnings, or the [`refusal`] if there is a fault.
    pub fn into_result(self) -> Result<Vec<Finding>> {
        if self.faults.is_empty() { Ok(self.warnings) } else { Err(refusal(&self.faults)) }
    }
}

/// The error, exit 2, that names each fault's commit, rule, place and fix.
pub fn refusal(faults: &[Finding]) -> Error {
    // A committed `node_modules` must not bury the one leaked key, so the limit is for each rule.
    const SHOWN: usize = 50;
    let of_rule = |rule: &'static Rule| faults.iter().filter(move |fault| fault.rule == *rule).take(SHOWN);
    let problems: Vec<Problem> = Rule::ALL.iter().flat_map(of_rule).map(Finding::problem).collect();
    let cut = if problems.len() < faults.len() { format!(" (the first {SHOWN} of each rule)") } else { String::new() };
    let next = if faults.iter().all(|fault| fault.commit.is_none()) {
        "correct that and run the command again"
    } else if faults.iter().all(|fault| matches!(fault.rule, Rule::Trailers | Rule::Author)) {
        "correct authors and trailers with `git delivery normalize`"
    } else {
        "change those commits with `git commit --amend` or `git rebase -i`, since a later commit leaves them in history"
    };
    Error::refused(format!("{} against the hygiene rules{cut}", text::count(faults.len(), "fault")))
        .problems(problems)
        .hint(format!("{next}; `git delivery hooks status` shows how to allow an exception"))
}
