//! Tests of workstation.
