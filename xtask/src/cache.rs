//! The folder, outside any checkout, for what the tests fetch.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs};

use crate::Result;

pub fn cache_folder() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches
        .ok_or("set HOME or XDG_CACHE_HOME, so that the tests' tools have a folder")?
        .join("orientstream"))
}

/// Makes `folder` with `fetch`. It gets its name when it is whole, so an interrupted fetch is never
/// taken for a finished one.
pub fn fill(folder: &Path, fetch: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    static STARTED: AtomicU32 = AtomicU32::new(0);
    let number = STARTED.fetch_add(1, Ordering::Relaxed);
    let partial = cache_folder()?.join(format!("fetching-{}-{number}", std::process::id()));
    fs::create_dir_all(&partial)?;
    let fetched = fetch(&partial).and_then(|()| Ok(fs::rename(&partial, folder)?));
    let _ = fs::remove_dir_all(&partial);
    // Another process may have been quicker.
    if folder.exists() { Ok(()) } else { fetched }
}
