//! The one rule set for commits, shared by the hooks, `hygiene`, `submit` and `merge`.
//!
//! Hooks run on every commit, so nothing here compiles a regular expression, and commits are read in this process.

mod additions;
mod assignments;
mod attribution;
mod changes;
mod commits;
mod earlier_secrets;
mod env_files;
mod environment;
mod files;
mod gitleaks;
mod home;
mod included_settings;
mod local_files;
mod message;
mod normalize;
mod objects;
mod patterns;
mod report;
mod secret_findings;
mod secrets;
mod text_files;

pub use additions::{Addition, Additions, additions, is_in_lfs};
pub use commits::{Range, check_commits, check_outgoing};
pub use earlier_secrets::EarlierSecrets;
pub use env_files::{find_env_files, read_env_files};
pub use files::check_staged;
pub use home::without_home;
pub use included_settings::find_included_settings;
pub use local_files::{LocalFiles, is_agent_state};
pub use message::{check_author, check_draft, subject};
pub use normalize::{Normalized, maintainer, normalize, rewrite, without_marks};
pub use report::{HygieneReport, Rule, refusal};
pub use secret_findings::check_text;
pub use secrets::{excerpt, mask_secrets};
pub use text_files::is_source_code;
