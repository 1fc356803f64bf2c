//! moto, which serves S3 to the tests.

use std::path::PathBuf;

use crate::{Result, python};

const VERSION: &str = "5.2.7";
pub const VARIABLE: &str = "ORIENTSTREAM_TEST_MOTO";

/// The folder of its Python packages.
pub fn fetch() -> Result<PathBuf> {
    // Its own `server` extra would bring what every other AWS service needs.
    python::packages(&format!("moto-{VERSION}"), &[&format!("moto[s3]=={VERSION}"), "flask", "flask-cors"])
}
