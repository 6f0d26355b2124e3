//! Examining a clone and its remote.
