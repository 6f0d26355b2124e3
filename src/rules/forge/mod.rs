//! Decisions about pull requests.
