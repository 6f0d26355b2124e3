//! Commands that set up and examine an installation.

pub mod manual;

super::commands::commands! {
    /// Install man pages and shell completions beside the binary
    Setup(manual::Setup),
}
