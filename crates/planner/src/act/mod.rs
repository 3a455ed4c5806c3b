//! How a decision is carried out: in the ledger first, then in the members' orders and a call to etcd.

pub(crate) mod calls;
pub(crate) mod orders;
pub(crate) mod record;
