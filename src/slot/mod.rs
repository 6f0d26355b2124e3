//! The build slot: one heavy build at a time.
