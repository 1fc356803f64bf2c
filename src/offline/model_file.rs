//! A model on disk: a mark that says its kind, and then its sealed bytes.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use orientstream_predictor::{Figure, Model, TopologyModel};
use orientstream_sidecar::{seal, unseal};
use serde::{Deserialize, Serialize};

use super::columns::Input;
use crate::exit::Exit;

type Mark = &'static [u8; 19];

const OF_TABLE: Mark = b"OrientStream model\n";
const OF_TOPOLOGY: Mark = b"OrientStream sizer\n";

pub enum ModelFile {
    Table(TableModel),
    /// With the figure that `predict` adds to a table.
    Topology(Figure, Box<TopologyModel>),
}

#[derive(Serialize, Deserialize)]
pub struct TableModel {
    pub target: String,
    pub inputs: Vec<Input>,
    pub model: Model,
}

/// The mark and what follows it, or `None` for a file without one.
fn open(path: &Path) -> io::Result<Option<(Mark, File)>> {
    let (file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(OF_TABLE.len() as u64).read_to_end(&mut start)?;
    Ok([OF_TABLE, OF_TOPOLOGY].into_iter().find(|mark| start == mark[..]).map(|mark| (mark, file)))
}

impl ModelFile {
    pub fn read(path: &Path) -> Result<Self, Exit> {
        let read = || -> Result<Self, String> {
            let opened = open(path).map_err(|error| error.to_string())?;
            let (mark, mut file) = opened
                .ok_or("it is not a model; `train` writes one, and `predict` takes it before the table")?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            match mark == OF_TABLE {
                true => unseal(&bytes).map(Self::Table),
                false => unseal(&bytes).map(|(target, model)| Self::Topology(target, model)),
            }
        };
        read().map_err(|why| Exit::Usage(format!("cannot read the model {}: {why}", path.display())))
    }

    /// Only a model or an empty file is replaced, so a slip cannot cost the user a table.
    pub fn check_destination(path: &Path) -> Result<(), Exit> {
        let refuse = |why| Err(Exit::Usage(format!("cannot write the model to {}: {why}", path.display())));
        match path.metadata() {
            Ok(found) if !found.is_file() => refuse("it is not a file; give a file's name"),
            Ok(found) if found.len() > 0 && !matches!(open(path), Ok(Some(_))) => {
                refuse("that file is not a model; remove it, or choose another name")
            }
            _ if !folder_of(path).is_dir() => refuse("its folder does not exist"),
            _ => Ok(()),
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), Exit> {
        let (mark, sealed) = match self {
            Self::Table(model) => (OF_TABLE, seal(model)),
            Self::Topology(target, model) => (OF_TOPOLOGY, seal(&(target, model))),
        };
        write_whole(path, &[&mark[..], &sealed.map_err(Exit::Failed)?].concat())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A reader sees the old file or the new one, and never a part.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Exit> {
    let write = || {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let permissions = path.metadata().map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder_of(&path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        File::open(folder_of(&path))?.sync_all()
    };
    write().map_err(|error| Exit::Failed(format!("cannot write {}: {error}", path.display())))
}
