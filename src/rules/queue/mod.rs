//! Decisions of the work queue.
