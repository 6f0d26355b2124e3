//! The rules that commits must pass.
