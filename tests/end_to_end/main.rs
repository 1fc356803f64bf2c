//! The product as a user meets it. These tests are one binary, because linking is the slow part.

pub mod support;
