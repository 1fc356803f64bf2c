//! The files that a topology uses. No output may be an input or another output, under any name.

use std::path::{Path, PathBuf};

use orientstream_spec::manifest::{Place, Problems};

use crate::input::Glob;

#[derive(Default)]
pub struct Files {
    uses: Vec<Use>,
    globs: Vec<GlobUse>,
}

struct GlobUse {
    owner: String,
    glob: Glob,
    matches: Vec<PathBuf>,
    place: Place,
}

impl GlobUse {
    /// Whether it reads `path`, or would on a later run.
    fn covers(&self, path: &Path) -> bool {
        let folder = Path::new(".").join(&self.glob.folder);
        let as_written = std::path::absolute(path).and_then(|path| Ok((path, std::path::absolute(&folder)?)));
        let real = folder.canonicalize().map(|folder| (resolved(path), folder));
        let mut spellings = as_written.into_iter().chain(real);
        spellings.any(|(path, folder)| path.strip_prefix(folder).is_ok_and(|below| self.glob.matches(below)))
            || path.exists() && self.matches.iter().any(|input| is_same_file(input, path))
    }
}

struct Use {
    owner: String,
    /// `None` for standard input or output.
    path: Option<PathBuf>,
    place: Place,
    writes: bool,
}

impl Use {
    /// The shell may have connected a standard stream to a file.
    fn file(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(if self.writes { "/dev/stdout" } else { "/dev/stdin" }))
    }
}

impl Files {
    pub fn add(&mut self, owner: String, path: Option<PathBuf>, place: Place, writes: bool) {
        self.uses.push(Use { owner, path, place, writes });
    }

    pub fn add_glob(&mut self, owner: String, glob: Glob, matches: Vec<PathBuf>, place: Place) {
        self.globs.push(GlobUse { owner, glob, matches, place });
    }

    pub fn check(&self, problems: &mut Problems) {
        for output in self.uses.iter().filter(|it| it.writes) {
            let path = output.file();
            for input in self.globs.iter().filter(|input| input.covers(path)) {
                let message = format!(
                    "{} writes to {}, which the glob of {} matches",
                    output.owner,
                    path.display(),
                    input.owner
                );
                let place = if output.place == Place::START { input.place } else { output.place };
                problems.add(place, message, "write to another folder, or narrow the glob");
            }
        }
        for (index, later) in self.uses.iter().enumerate() {
            for earlier in &self.uses[..index] {
                let (culprit, other) =
                    if later.writes || !earlier.writes { (later, earlier) } else { (earlier, later) };
                let what = match (&culprit.path, &other.path) {
                    (None, None) if !culprit.writes => "reads standard input".to_owned(),
                    (None, None) if other.writes => continue,
                    _ if culprit.writes && is_same_file(culprit.file(), other.file()) => {
                        format!("writes to {}", culprit.file().display())
                    }
                    _ => continue,
                };
                let verb = if other.writes { "writes to" } else { "reads" };
                let message = format!("{} {what}, which {} {verb}", culprit.owner, other.owner);
                problems.add(culprit.place, message, "give it a path of its own");
            }
        }
    }
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    match (a.metadata(), b.metadata()) {
        // Devices and pipes hold nothing to lose, and opening a pipe would wait for its other end.
        (Ok(one), Ok(other)) => {
            one.is_file() && other.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
        }
        _ => resolved(a) == resolved(b),
    }
}

/// What checkpoints call a file: the same from any working directory, and after the manifest's `folder` has
/// moved with the file in it.
pub fn lasting_name(path: &Path, folder: &Path) -> String {
    let (path, folder) = (resolved(path), Path::new(".").join(folder).canonicalize());
    folder.ok().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path).display().to_string()
}

/// The full path of a file that may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.clone(), |(folder, name)| folder.join(name))
}
