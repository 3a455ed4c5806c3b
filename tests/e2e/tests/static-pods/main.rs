//! The lab's own etcd as static pods. Each module is a suite that needs a new lab, and whose
//! stories run in the order of their names.

mod grow;
mod ipv6;
mod kubeadm;
mod recover;
mod release;
mod render;
mod rollback;
mod soak;
mod static_pods;
mod upkeep;

const THREE: [&str; 3] = ["n1", "n2", "n3"];
