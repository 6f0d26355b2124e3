//! Commands that find and claim work.

super::commands::commands! {}
