//! Commands that write and check the plan.

super::commands::commands! {}
