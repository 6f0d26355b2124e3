//! Commands that work with a forge.

super::commands::commands! {}
