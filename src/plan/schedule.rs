//! Schedule analysis.
