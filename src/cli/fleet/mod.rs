//! Commands that run agents.

super::commands::commands! {}
