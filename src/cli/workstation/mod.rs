//! Commands that guard this machine.

super::commands::commands! {}
