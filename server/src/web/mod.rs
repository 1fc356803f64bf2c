//! HTTP: who may ask, what they may ask, and the console's files.

pub mod access;
mod console;
mod handling;
mod listener;
mod metrics;
mod openapi;
mod route;
mod routes;

pub use listener::Listener;
