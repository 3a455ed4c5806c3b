//! etcd never fills up, and Quorate's own work never stalls it.
