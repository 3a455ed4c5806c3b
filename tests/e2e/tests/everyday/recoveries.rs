//! A recovery works from any sound data.
