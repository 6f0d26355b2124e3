//! What is known of pull requests and their review bots.
