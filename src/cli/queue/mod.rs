//! Commands for workers and their schedulers.

super::commands::commands! {}
