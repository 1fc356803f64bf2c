//! The console's files, which are built into the binary.

/// Each is a path, a media type and the content.
pub const FILES: &[(&str, &str, &str)] =
    &[("/", "text/html; charset=utf-8", include_str!("../../console/index.html"))];
