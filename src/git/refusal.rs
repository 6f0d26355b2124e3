//! Why a host turned a push down. This is the only code that reads a host's words.

/// The words are those of GitHub, Gitea, GitLab and git itself. They choose a hint and what is tried next, and never
/// decide whether a push landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The login is wrong, or may not write.
    NoAccess,
    /// One push may move at most this many refs.
    TooManyRefs(usize),
    /// A branch of that name may not be created.
    BranchName,
    /// The branch changes only by pull requests.
    Protected,
    /// The branch may not be rewound.
    Rewind,
    Unsigned,
    /// A commit's message or email address breaks a rule.
    Metadata,
    /// The branch takes no merge commits.
    MergeCommit,
    Secret,
    /// A file is too large, or at a forbidden path.
    File,
    /// The login may not change CI workflows.
    Workflow,
    /// A hook or a rule said no, in words that are not known here.
    Hook,
    /// Perhaps no refusal at all: a rival may have come first, or held the ref's lock.
    Other,
}

/// In order of precedence, since a host's general words come along with its particular ones.
const PHRASES: [(Refusal, &[&str]); 10] = [
    (Refusal::Secret, &["push cannot contain secrets", "gh009", "secrets detected"]),
    (Refusal::Workflow, &["to create or update workflow"]),
    (
        Refusal::File,
        &[
            "gh001",
            "file size limit",
            "file path is restricted",
            "file extension",
            "larger than the allowed",
            "http 413",
        ],
    ),
    (
        Refusal::Protected,
        &["through a pull request", "through the merge queue", "required status check", "update this protected ref"],
    ),
    (Refusal::Unsigned, &["verified signature", "unverified commit", "must be signed"]),
    (Refusal::MergeCommit, &["must not contain merge commits"]),
    (
        Refusal::Metadata,
        &["commit message must", "commit message does not", "email address must", "email must", "gh007"],
    ),
    (Refusal::BranchName, &["creations being restricted", "branch name must", "branch name does not", "ref name must"]),
    (Refusal::Rewind, &["cannot force-push", "from force push", "to force push", "denying non-fast-forward"]),
    (Refusal::Protected, &["protected branch"]),
];

/// What git or ssh prints when the server turns the login away, before any ref is touched.
const NO_ACCESS: [&str; 16] = [
    "returned error: 401",
    "returned error: 403",
    "rpc failed; http 401",
    "rpc failed; http 403",
    "authentication failed for",
    "could not read username",
    "could not read password",
    "permission denied (",
    "error: permission to ",
    "error: repository not found",
    "error: write access to repository not granted",
    "marked as read only",
    "not authorized to write",
    "not allowed to push code to this project",
    "remote error: access denied",
    "remote error: service not enabled",
];

impl Refusal {
    /// `reason` is that of [`super::Sent::Rejected`].
    pub fn of(reason: &str) -> Self {
        let words = reason.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        if let Some(limit) = ref_limit(&words) {
            return Self::TooManyRefs(limit);
        }
        if let Some((refusal, _)) = PHRASES.iter().find(|(_, phrases)| says(phrases)) {
            return *refusal;
        }
        if says(&NO_ACCESS) {
            Self::NoAccess
        } else if says(&["hook declined", "rule violations"]) {
            Self::Hook
        } else {
            Self::Other
        }
    }

    /// Whether the host turned a push down before it tried to move any ref.
    pub fn is_by_rule(reason: &str) -> bool {
        ["declined", "denied", "unpacker error"].iter().any(|words| reason.contains(words))
    }

    /// Whether the host allowed a push, and then could not move its refs.
    pub fn is_by_ref_update(reason: &str) -> bool {
        ["transaction failed", "cannot lock ref", "cannot process"].iter().any(|words| reason.contains(words))
    }

    /// Whether a push that ended with no report on any ref was turned away unread. `stderr` is git's.
    pub(super) fn came_first(stderr: &str) -> bool {
        // A server's hooks also run after the refs have moved, so what they print proves nothing.
        let mut own_lines = stderr.lines().filter(|line| !line.starts_with("remote:")).map(str::to_lowercase);
        own_lines
            .any(|line| line.contains("rpc failed; http 413") || NO_ACCESS.iter().any(|words| line.contains(words)))
    }

    /// Whether other commits might be taken on the same branch.
    pub fn is_about_content(self) -> bool {
        matches!(self, Self::Metadata | Self::Secret | Self::File | Self::Workflow | Self::Hook)
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::NoAccess => "get write access for the login that git uses there, then try `git delivery doctor`",
            Self::TooManyRefs(_) => "raise the host's limit on the branches that one push may update",
            Self::BranchName => {
                "the host restricts the names of new branches: have these allowed, or put an allowed prefix in the policy's `refPrefix`"
            }
            Self::Protected => {
                "the branch is protected, so use a pull request: pass --pr to `run promote` or in place of --push, or run `git delivery pr open ID` before `merge`; a record branch must be exempt from that rule"
            }
            Self::Rewind => "the host forbids force pushes there: allow them on task branches",
            Self::Unsigned => {
                "the host wants signed commits: give it your signing key, and run `git config commit.gpgSign true`, and for records `git config delivery.sign true`"
            }
            Self::Metadata => {
                "the host has a rule for commit messages or addresses: correct the commits or `user.email`, and exempt the record branches from it"
            }
            Self::MergeCommit => {
                "the host wants a linear history: run `git delivery pr open ID` before `merge`, which then squashes or rebases"
            }
            Self::Secret => "the host found a secret: take it out of every commit that has it, and revoke it",
            Self::File => "the host does not take that file: take it out of every commit that has it, or use Git LFS",
            Self::Workflow => "give the login that git uses the permission to change workflows",
            Self::Hook => "put right what the host's hook or rule asks for, then run the command again",
            Self::Other => "check hooks, branch protection and stale .lock files, then try `git delivery doctor`",
        }
    }
}

/// The number in GitHub's "Pushes can not update more than 5 branches or tags".
fn ref_limit(words: &str) -> Option<usize> {
    let (_, rest) = words.split_once("not update more than ")?;
    rest.split(' ').next()?.parse().ok().filter(|limit| *limit > 0)
}
