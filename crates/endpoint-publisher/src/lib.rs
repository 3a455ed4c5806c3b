//! Tells clients where the voters are.
