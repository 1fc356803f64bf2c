//! Runs an OrientStream topology.
