//! The supervisor of agent processes.
