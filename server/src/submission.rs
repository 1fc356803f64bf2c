//! The file that brings a topology back after a restart. Writing it is what commits an operator's change.

use std::path::Path;

use orientstream_spec::Configuration;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Definition;
use crate::files::replace_durably;

pub const FILE: &str = "submission.json";
const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    #[serde(flatten)]
    pub definition: Definition,
    pub wish: Wish,
    /// Consent that holds until it has started once.
    pub drop_state: Vec<String>,
    pub overwrite: bool,
    /// Unix seconds.
    pub held_until: i64,
    /// As it was last redeployed.
    pub configuration: Option<Configuration>,
    /// The last recommendation that was carried out, which the store may not know.
    pub approved: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    Active,
    Inactive,
    Finished,
}

impl Submission {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let path = folder.join(FILE);
        let cannot = |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", path.display());
        let damaged =
            |error| cannot(&format!("it is damaged ({error}); submit the manifest again with `--replace`"));
        let stored: Value =
            serde_json::from_slice(&std::fs::read(&path).map_err(|it| cannot(&it))?).map_err(damaged)?;
        if let Some(format) = stored["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(cannot(&format!(
                "it has format {format} and this release reads up to {FORMAT}; upgrade"
            )));
        }
        serde_json::from_value(stored).map_err(damaged)
    }

    pub fn write(&self, folder: &Path) -> Result<(), String> {
        let (path, mut stored) = (folder.join(FILE), json!(self));
        stored["format"] = FORMAT.into();
        std::fs::create_dir_all(folder)
            .and_then(|()| replace_durably(&path, format!("{stored:#}\n").as_bytes()))
            .map_err(|error| format!("cannot write to {}: {error}", path.display()))
    }
}
