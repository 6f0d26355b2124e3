//! Installing the hooks, and what they run.
