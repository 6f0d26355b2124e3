//! Importing, exporting and showing a plan.
