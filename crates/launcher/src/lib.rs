//! Runs before etcd on every container start, decides from local files whether it may start, and
//! then runs it. It needs no API server, so its refusal holds with every controller down.

mod backend;
mod catch_up;
mod command;
mod data;
mod decide;
pub mod durable;
mod etcdctl;
pub mod fence;
mod hang_up;
mod identity;
mod last_words;
mod launch;
pub mod presence;
pub mod probe;
mod program;
pub mod progress;
pub mod rehearsal;
mod replay;
mod restore;
pub mod restorer;
pub mod settings;
mod supervisor;
mod tail;
mod trim;
mod verdict;
mod wal;

pub use command::run;
pub use data::{DataFolder, Survey};
pub use decide::{Data, Decision, Facts, Owner, Permit, Start, decide};
pub use identity::Identity;
pub use last_words::{DATA_EXIT_CODE, LAST_WORDS};
pub use restore::revision_at;
pub use verdict::{REFUSED_EXIT_CODE, Verdict, VerdictKind};
