//! Decides the next step for an etcd cluster, with no I/O.
