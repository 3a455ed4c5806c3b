//! Tests that keep to their own namespace, and so run side by side.

mod admission;
mod apiserver;
mod backups;
mod budget;
mod divergence;
mod joins;
mod lifecycle;
mod manual;
mod migration;
mod outside;
mod plugin;
mod problems;
mod publishing;
mod sizes;
mod static_admission;
mod tls;
mod upkeep;
mod users;
mod values;
mod volumes;
