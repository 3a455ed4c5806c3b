//! Data outlives its objects.
