//! Plans from other tools.
