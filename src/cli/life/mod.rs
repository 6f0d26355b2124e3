//! Commands that take a task from its start to its merge.

super::commands::commands! {}
