//! Set-up for tests and benchmarks. It has no dependencies, so it builds in a second.

mod cache;
pub mod cargo;
pub mod chaos;
mod conda;
pub mod duckdb;
mod flags;
pub mod install;
pub mod java;
pub mod kafka;
pub mod kubernetes;
pub mod lint;
mod maven;
pub mod node;
pub mod postgres;
pub mod process;
pub mod promtool;
pub mod python;
pub mod seaweedfs;
pub mod servers;
pub mod system;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
