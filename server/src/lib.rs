//! Runs many topologies behind a REST API and a console. The API's client and the sidecar's side of it are here too.
//!
//! What a topology is and whether it should run are kept in its state folder, and its history in the store. So a
//! database that is down costs history, and never a topology.
//!
//! This crate is internal to `orientstream`, and any release may change it.

pub mod api;
mod changes;
mod client;
mod clock;
mod files;
mod guest;
mod hosted;
mod log;
mod outputs;
mod server;
mod services;
mod settings;
mod sidecar;
mod submission;
mod submitting;
mod web;
mod webhook;

pub use client::Client;
pub use guest::Guest;
pub use log::Log;
pub use server::{Server, TOPOLOGIES};
pub use settings::{Listening, Settings};
pub use sidecar::attend_all;
pub use web::access::Tokens;
