//! Runs each EtcdMember as a Pod.
