//! Lane switches and messages.
