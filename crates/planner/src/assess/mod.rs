//! What the observation means. [`Round`] holds it, [`facts`] and [`trial`] bring the ledger into line
//! with it, and the other modules each answer the questions about one subject. Nothing here chooses a step.

pub(crate) mod agreement;
pub(crate) mod api_servers;
pub(crate) mod consistency;
pub(crate) mod dry_run;
pub(crate) mod facts;
pub(crate) mod hand_back;
pub(crate) mod headcount;
pub(crate) mod health;
pub(crate) mod history;
pub(crate) mod listing;
mod member;
pub(crate) mod obstacles;
pub(crate) mod origin;
pub(crate) mod outage;
pub(crate) mod placement;
pub(crate) mod quota;
pub(crate) mod requests;
pub(crate) mod rewind;
mod round;
pub(crate) mod space;
pub(crate) mod spread;
pub(crate) mod transitions;
pub(crate) mod trial;
pub(crate) mod trust;
pub(crate) mod upgrade;

pub(crate) use member::{Member, names_of};
pub(crate) use round::{Round, Verdict};
