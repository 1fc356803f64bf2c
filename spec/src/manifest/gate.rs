//! What a manifest from someone else may reach. It is asked as each value is read, so no component can forget to.

use super::PathSetting;

/// Each refusal is the reason, and then what to do.
pub trait Gate: std::fmt::Debug + Send + Sync {
    fn admit_path(&self, path: &PathSetting) -> Result<(), [String; 2]>;

    fn admit_variable(&self, name: &str) -> Result<(), [String; 2]>;
}
