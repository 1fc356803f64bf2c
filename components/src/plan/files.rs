//! The files that a topology uses. No output may be an input or another output, under any name.

use std::path::{Path, PathBuf};

use orientstream_spec::manifest::{Place, Problems};

#[derive(Default)]
pub struct Files(Vec<Use>);

struct Use {
    owner: String,
    /// `None` for standard input or output.
    path: Option<PathBuf>,
    place: Place,
    writes: bool,
}

impl Files {
    pub fn add(&mut self, owner: String, path: Option<PathBuf>, place: Place, writes: bool) {
        self.0.push(Use { owner, path, place, writes });
    }

    pub fn check(&self, problems: &mut Problems) {
        for (index, later) in self.0.iter().enumerate() {
            for earlier in &self.0[..index] {
                let (culprit, other) =
                    if later.writes || !earlier.writes { (later, earlier) } else { (earlier, later) };
                let what = match (&culprit.path, &other.path) {
                    (Some(a), Some(b)) if culprit.writes && is_same_file(a, b) => {
                        format!("writes to {}", a.display())
                    }
                    (None, None) if !culprit.writes => "reads standard input".to_owned(),
                    _ => continue,
                };
                let verb = if other.writes { "writes to" } else { "reads" };
                let message = format!("{} {what}, which {} {verb}", culprit.owner, other.owner);
                problems.add(culprit.place, message, "give it a path of its own");
            }
        }
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    match (a.metadata(), b.metadata()) {
        // Devices and pipes hold nothing to lose, and opening a pipe would wait for its other end.
        (Ok(one), Ok(other)) => {
            one.is_file() && other.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
        }
        _ => resolved(a) == resolved(b),
    }
}

/// The full path of a file that may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.clone(), |(folder, name)| folder.join(name))
}
