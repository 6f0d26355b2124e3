//! Commands that import, export and show a plan.

super::commands::commands! {}
