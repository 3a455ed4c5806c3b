//! Keeps each cluster's CAs and certificates.
