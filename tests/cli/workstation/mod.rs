//! Hygiene, hooks and the build slot.

#[cfg(unix)]
mod slot;
