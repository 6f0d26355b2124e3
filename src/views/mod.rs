//! Documents and pictures of a plan.
