//! OrientStream's spouts, bolts, sinks and formats.
