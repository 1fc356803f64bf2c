//! Where a followed file may have gone while nothing was reading it: `app.log.1`, `app-0131.log.gz`.

use std::path::{Path, PathBuf};

use super::follow::Followed;
use super::sources::{self, Source};

pub struct Rotation {
    followed: PathBuf,
    /// The files beside it whose names start as its own does, newest first.
    candidates: Vec<PathBuf>,
    tried: usize,
}

impl Rotation {
    pub fn beside(followed: &Path) -> Self {
        let folder = followed.parent().unwrap_or(Path::new(""));
        let stem = followed.file_stem().unwrap_or_default().as_encoded_bytes();
        let names = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
        let mut candidates: Vec<PathBuf> = names
            .map(|entry| entry.file_name())
            .filter(|name| name.as_encoded_bytes().starts_with(stem) && Some(&**name) != followed.file_name())
            .map(|name| folder.join(name))
            .filter(|path| path.is_file())
            .collect();
        candidates
            .sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().and_then(|it| it.modified()).ok()));
        Self { followed: followed.to_owned(), candidates, tried: 0 }
    }

    /// The next candidate. One that is not packed is followed, since its writer may still have it open.
    pub fn open_next(&mut self) -> Option<Box<dyn Source>> {
        loop {
            let path = self.candidates.get(self.tried)?;
            self.tried += 1;
            let opened = sources::is_packed(path).and_then(|is_packed| match is_packed {
                true => sources::open(Some(path)),
                false => Ok(Box::new(Followed::open(path, &self.followed)?)),
            });
            if let Ok(source) = opened {
                return Some(source);
            }
        }
    }

    /// Of the candidate that was opened last.
    pub fn name(&self) -> String {
        self.candidates[self.tried - 1].display().to_string()
    }

    /// What to tell the user when that candidate is the one.
    pub fn found(&self) -> String {
        let newer: Vec<_> =
            self.candidates[..self.tried - 1].iter().map(|it| it.display().to_string()).collect();
        let message =
            format!("{} has become {}, whose rest is read first", self.followed.display(), self.name());
        if newer.is_empty() {
            return message;
        }
        format!("{message}. These are newer, and are not read: {}", newer.join(", "))
    }
}
