//! The product as a user meets it. These tests are one binary, because linking is the slow part.

mod aggregate;
mod bad_manifests;
mod commands;
mod dead_letters;
mod demo;
mod docs;
mod failing_values;
mod file_sink;
mod file_spout;
mod filter;
mod generate;
mod graphs;
mod groupings;
mod input;
mod kafka;
mod lookup;
mod map_match;
mod redeploys;
mod report;
mod reshaping;
mod select;
mod split;
mod stopping;
pub mod support;
mod windows;
mod word_count;
mod workloads;
