//! Tunes a running OrientStream topology.
