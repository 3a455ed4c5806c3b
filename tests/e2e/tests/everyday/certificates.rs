//! Certificates outlive a deleted CA and a long pause.
