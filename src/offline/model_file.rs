//! A model on disk: a mark, the format's version, a checksum, and the rest in postcard's encoding.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use orientstream_predictor::Model;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::columns::Input;
use crate::exit::Exit;

const MARK: &[u8] = b"OrientStream model\n";
/// Any change to what a [`Model`] stores, or to what that means, needs a new version and new fixtures.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct ModelFile {
    pub target: String,
    pub inputs: Vec<Input>,
    pub model: Model,
}

/// What follows the mark, or `None` for a file without it.
fn open(path: &Path) -> io::Result<Option<File>> {
    let (file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(MARK.len() as u64).read_to_end(&mut start)?;
    Ok((start == MARK).then_some(file))
}

impl ModelFile {
    pub fn read(path: &Path) -> Result<Self, Exit> {
        let refusal = |why: &str| Exit::Usage(format!("cannot read the model {}: {why}", path.display()));
        let mut bytes = Vec::new();
        let read = open(path).and_then(|file| file.map(|mut file| file.read_to_end(&mut bytes)).transpose());
        if read.map_err(|error| refusal(&error.to_string()))?.is_none() {
            return Err(refusal(
                "it is not a model; `train` writes one, and `predict` takes it before the table",
            ));
        }
        let damaged = || refusal("it is damaged or cut short; copy it again, or train it again");
        let (version, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(refusal(&format!(
                "it has format version {version}, and this program reads version {VERSION}; train it again, \
                 or use the release that wrote it"
            )));
        }
        let (checksum, content) = rest.split_first_chunk().ok_or_else(damaged)?;
        if u64::from_le_bytes(*checksum) != xxh3_64(content) {
            return Err(damaged());
        }
        postcard::from_bytes(content).map_err(|_| damaged())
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
        let content = postcard::to_stdvec(self).map_err(|error| Exit::Failed(error.to_string()))?;
        let bytes = [MARK, &VERSION.to_le_bytes(), &xxh3_64(&content).to_le_bytes(), &content].concat();
        write_whole(path, &bytes)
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
