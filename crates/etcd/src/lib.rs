//! Typed access to one etcd member.
