//! Where samples, decisions and models are stored, and the migrations that each kind of database needs.

use std::path::{Path, PathBuf};

use orientstream_sidecar::{Migration, Store};

use crate::exit::Exit;

pub const DATABASE: &str = "sidecar.db";

const SQLITE: &[Migration] = &[
    Migration {
        version: 1,
        description: "samples and decisions",
        sql: include_str!("../migrations/sqlite/0001_samples_and_decisions.sql"),
    },
    Migration {
        version: 2,
        description: "trials and models",
        sql: include_str!("../migrations/sqlite/0002_trials_and_models.sql"),
    },
    Migration {
        version: 3,
        description: "brakes",
        sql: include_str!("../migrations/sqlite/0003_brakes.sql"),
    },
    Migration {
        version: 4,
        description: "history",
        sql: include_str!("../migrations/sqlite/0004_history.sql"),
    },
];
const POSTGRES: &[Migration] = &[Migration {
    version: 1,
    description: "schema",
    sql: include_str!("../migrations/postgres/0001_schema.sql"),
}];

pub enum StoreLocation {
    File(PathBuf),
    /// The URL may hold a password, so no message has it.
    Postgres(String),
}

impl StoreLocation {
    pub fn parse(url: &str) -> Result<Self, Exit> {
        let path = match url.split_once("://") {
            Some(("sqlite", file)) => return Ok(Self::File(file.into())),
            Some(("postgres" | "postgresql", _)) => return Ok(Self::Postgres(url.to_owned())),
            Some((scheme, _)) => {
                let scheme =
                    String::from_iter(scheme.chars().take_while(char::is_ascii_alphanumeric).take(20));
                return Err(Exit::Usage(format!(
                    "a store cannot be a `{scheme}` URL; give a state folder, sqlite://FILE or postgres://…"
                )));
            }
            // As a folder's name, a mistyped URL would put its password on the disk and in messages.
            None if is_meant_for_postgres(url) => {
                return Err(Exit::Usage(
                    "write the store's URL as postgres://USER:PASSWORD@HOST:PORT/DATABASE".into(),
                ));
            }
            None => Path::new(url.strip_prefix("sqlite:").unwrap_or(url)),
        };
        let is_file = path.is_file() || url.starts_with("sqlite:");
        Ok(Self::File(if is_file { path.to_owned() } else { path.join(DATABASE) }))
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(file) => Some(file),
            Self::Postgres(_) => None,
        }
    }

    /// Makes it if it is not there.
    pub fn open(&self) -> Result<Store, String> {
        match self {
            Self::File(file) => {
                // If the folder cannot be made, opening says so.
                let _ = file.parent().map(std::fs::create_dir_all);
                open_file(Some(file))
            }
            Self::Postgres(url) => Store::connect(url, POSTGRES),
        }
    }
}

fn is_meant_for_postgres(text: &str) -> bool {
    let has_login = text.split_once('@').is_some_and(|(login, _)| login.contains(':'));
    let has_keys = ["host=", "password=", "dbname="].iter().any(|key| text.contains(key));
    let has_scheme = ["postgres:", "postgresql:"].iter().any(|scheme| text.starts_with(scheme));
    (has_login || has_keys || has_scheme) && !text.starts_with("sqlite:") && !Path::new(text).exists()
}

/// Without a file, a store in memory.
pub fn open_file(file: Option<&Path>) -> Result<Store, String> {
    Store::open(file, SQLITE)
}
