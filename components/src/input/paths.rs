//! The files that a `path` names.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use orientstream_spec::manifest::PathSetting;
use xxhash_rust::xxh3::xxh3_64;

use super::sources::is_pipe;
use crate::input_file::where_paths_start;
use crate::plan::{Checkpoints, Confinement, Site};

const MAX_FILES: usize = 100_000;
const AS_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

#[derive(Clone, Debug)]
pub struct InputFile {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// What tells it from a glob's other files: its path from the first wildcard on, less the extension.
    pub label: String,
    /// What checkpoints know it by: a hash of its path from the first wildcard on.
    pub id: u64,
}

impl InputFile {
    pub fn new(path: Option<PathBuf>) -> Self {
        let name = path.as_deref().and_then(Path::file_name).map_or(Path::new("stdin"), Path::new);
        Self { label: label(name), id: 0, path }
    }

    /// Whether what has been read from it is gone.
    pub fn reads_once(&self) -> bool {
        self.path
            .as_deref()
            .is_none_or(|path| path == Path::new("/dev/stdin") || path.exists() && is_pipe(Some(path)))
    }

    pub fn name(&self) -> String {
        self.path.as_ref().map_or("stdin".to_owned(), |path| path.display().to_string())
    }
}

fn label(path: &Path) -> String {
    let packed = path.extension().is_some_and(|extension| extension == "gz");
    let unpacked = if packed { path.with_extension("") } else { path.to_owned() };
    unpacked.with_extension("").display().to_string()
}

/// `path` in one spelling, whatever the working directory. Within the manifest's `folder` it starts there, so
/// that the two can be moved together.
pub fn lasting_name(path: &Path, folder: &Path) -> String {
    let real = |folder: &Path| Path::new(".").join(folder).canonicalize().ok();
    let resolve = |above: &Path| Some(real(above)?.join(path.strip_prefix(above).ok()?));
    let whole = path.ancestors().skip(1).find_map(resolve).unwrap_or_else(|| path.to_owned());
    real(folder).and_then(|folder| whole.strip_prefix(folder).ok()).unwrap_or(&whole).display().to_string()
}

/// A pattern, below the last folder that has no wildcard.
#[derive(Clone)]
pub struct Glob {
    pub folder: PathBuf,
    pattern: Pattern,
}

impl Glob {
    /// Whether it would match a file at `path`, which starts at its folder.
    pub fn matches(&self, path: &Path) -> bool {
        self.pattern.matches_path_with(path, AS_A_SHELL)
    }

    fn confine(&self, confinement: &Confinement, files: Vec<InputFile>) -> Result<Vec<InputFile>, String> {
        if confinement
            .is_reached_by(&self.folder, Path::new(self.pattern.as_str()), |path| self.matches(path))
        {
            return Err("it could match the server's own files; keep the input in a folder of its own".into());
        }
        match files.iter().find(|file| file.path.as_ref().is_some_and(|path| !confinement.admits(path))) {
            Some(file) => Err(format!("{} leads out of the folders that the server allows", file.name())),
            None => Ok(files),
        }
    }

    /// Leaves out what the topology itself stores in `state`.
    fn expand(&self, state: Option<&Path>) -> Result<Vec<InputFile>, String> {
        let whole = Path::new(&Pattern::escape(&self.folder.to_string_lossy())).join(self.pattern.as_str());
        // The walk is left to find hidden files too, since it cannot skip them by a name that is not UTF-8.
        let found = glob::glob(&whole.to_string_lossy()).map_err(|error| error.msg.to_owned())?;
        let folder = self.folder.strip_prefix(".").unwrap_or(&self.folder);
        let (mut files, mut own) = (Vec::new(), OwnFiles::of(state));
        for path in found {
            let path = path.map_err(|error| error.to_string())?;
            let below = path.strip_prefix(".").unwrap_or(&path).strip_prefix(folder).unwrap_or(&path);
            if path.is_file() && self.matches(below) && !own.has(&path) {
                let id = xxh3_64(below.as_os_str().as_encoded_bytes());
                files.push(InputFile { label: label(below), id, path: Some(path) });
            }
            if files.len() > MAX_FILES {
                return Err(format!("it matches more than {MAX_FILES} files"));
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }
}

/// Tells the checkpoints and savepoints of a state folder from other files.
struct OwnFiles {
    folders: Vec<PathBuf>,
    /// The last folder that was asked about, and the answer.
    last: Option<(PathBuf, bool)>,
}

impl OwnFiles {
    fn of(state: Option<&Path>) -> Self {
        let real = |name| state?.join(name).canonicalize().ok();
        Self {
            folders: ["checkpoints", "owners", "savepoints"].into_iter().filter_map(real).collect(),
            last: None,
        }
    }

    fn has(&mut self, file: &Path) -> bool {
        let Some(folder) = file.parent().filter(|_| !self.folders.is_empty()) else { return false };
        self.last.take_if(|(last, _)| last != folder);
        let is_own = |real: PathBuf| self.folders.iter().any(|own| real.starts_with(own));
        let answer = || (folder.to_owned(), Path::new(".").join(folder).canonicalize().is_ok_and(is_own));
        self.last.get_or_insert_with(answer).1
    }
}

/// The files that `written` names, in order, and whether it is a glob. It declares them as inputs, and
/// reports why they cannot be read.
pub fn find_files(site: &mut Site, written: &PathSetting) -> (Vec<InputFile>, bool) {
    let file = InputFile::new(written.resolve(site.folder));
    let own_parts = written.resolve(Path::new("")).unwrap_or_default();
    let is_wild = |part: &std::ffi::OsStr| part.to_string_lossy().contains(['*', '?', '[']);
    let pattern: PathBuf = own_parts.iter().skip_while(|part| !is_wild(part)).collect();
    let glob = file.path.as_ref().filter(|path| !pattern.as_os_str().is_empty() && !path.exists());
    let found = match (glob, Pattern::new(&pattern.to_string_lossy())) {
        (None, _) => {
            site.uses_file(file.path.clone(), written.place, false);
            match file.path.as_deref().map(Path::metadata) {
                _ if site.options.check_only => Ok(vec![file.clone()]),
                Some(Err(error)) => Err(error.to_string()),
                Some(Ok(found)) if found.is_dir() => {
                    Err("it is a folder; name its files with a glob such as `/*.csv`".to_owned())
                }
                _ => Ok(vec![file.clone()]),
            }
        }
        (Some(_), Err(error)) => Err(format!("it is no valid glob: {}", error.msg)),
        (Some(path), Ok(compiled)) => {
            let folder = path.ancestors().nth(pattern.iter().count()).unwrap_or(Path::new(""));
            let glob = Glob { folder: folder.to_owned(), pattern: compiled };
            let state = site.options.state_dir.as_deref();
            let files = if site.options.check_only { Ok(Vec::new()) } else { glob.expand(state) };
            let files = files.and_then(|files| match site.options.confinement.as_deref() {
                Some(confinement) => glob.confine(confinement, files),
                None => Ok(files),
            });
            // The files that an earlier run finished may have been cleared away.
            let may_be_empty = site.options.check_only || site.options.checkpoints == Checkpoints::Stored;
            let files = files.and_then(|files| match files.is_empty() && !may_be_empty {
                true => Err("no file matches it".to_owned()),
                false => Ok(files),
            });
            let paths = files.iter().flatten().filter_map(|file| file.path.clone()).collect();
            site.reads_glob(glob, paths, written.place);
            files
        }
    };
    let found = found.map_err(|why| {
        site.refuse::<()>(
            written.place,
            &format!("cannot read {}: {why}", file.name()),
            where_paths_start(site),
        )
    });
    (found.unwrap_or_default(), glob.is_some())
}
