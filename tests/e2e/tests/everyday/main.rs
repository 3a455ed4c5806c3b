//! What people and their tools do on an ordinary day. None of it may lose data or stop writes.

mod certificates;
mod objects;
mod recoveries;
mod room;
mod sizes;
