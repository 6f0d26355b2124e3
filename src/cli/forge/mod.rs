//! Commands that work with a forge.

mod finding;
mod pr;
mod shared;

pub use pr::describe_synced;
pub use shared::{EditFlags, describe_promotion, describe_waiting, report_waiting};

super::commands::commands! {
    /// Open a task's pull request, wait for its review bots, and bring in its news
    Pr(pr::Pr),
    /// List what review bots have found, and judge it
    Finding(finding::FindingCommand),
}
