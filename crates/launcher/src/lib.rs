//! Decides from local files whether etcd may start, then becomes it.
