//! A user's component and its keys in the manifest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use orientstream_runtime::{Failure, Traits};
use orientstream_spec::manifest::{self, Key, Node, PathSetting, Place, Problems, read_key, suggest};

use super::error::{Blame, guarded};
use super::{Error, Result};
use crate::plan::{Scaling, Site, Stage};

/// The most executors of a component that waits, unless the manifest says otherwise.
const MOST_WAITING: u32 = 256;

/// A type that a component's key can be read as. It cannot be implemented for others.
pub trait Setting: manifest::Setting {}

impl Setting for String {}
impl Setting for bool {}
impl Setting for i32 {}
impl Setting for i64 {}
impl Setting for u32 {}
impl Setting for u64 {}
impl Setting for usize {}
impl Setting for f64 {}
impl Setting for Duration {}
impl<T: Setting> Setting for Option<T> {}
impl<T: Setting> Setting for Vec<T> {}
impl<T: Setting> Setting for BTreeMap<String, T> {}

/// A component's keys in the manifest. A key that `new` does not ask for is an error there.
pub struct Setup<'a> {
    written: &'a Written,
    problems: &'a mut Problems,
    asked: Vec<&'static str>,
    files: Vec<(PathBuf, Place)>,
    waits: bool,
}

impl Setup<'_> {
    /// The value of `key`. It must be there, unless it is asked for as an `Option`.
    pub fn get<T: Setting>(&mut self, key: &'static str) -> Result<T> {
        self.read(key)
    }

    fn read<T: manifest::Setting>(&mut self, key: &'static str) -> Result<T> {
        self.asked.push(key);
        let Written { node, title, .. } = self.written;
        let value = read_key(node, &Key::of::<T>(key, "", None), title, self.problems);
        value.ok_or_else(|| Error::blaming(Blame::Reported, format!("`{key}` is missing or wrong")))
    }

    /// A file that the component reads. A relative path starts at the manifest's folder, and a server checks that it
    /// is allowed.
    pub fn path(&mut self, key: &'static str) -> Result<PathBuf> {
        let written: PathSetting = self.read(key)?;
        let path = written
            .resolve(&self.written.folder)
            .ok_or_else(|| Error::new(format!("`{key}` must name a file")))?;
        self.files.push((path.clone(), written.place));
        Ok(path)
    }

    /// Says that the component mostly waits for something outside. Each executor then has a thread of its own, and the
    /// tuner may give it many more executors than there are cores.
    pub fn waits(&mut self) {
        self.waits = true;
    }
}

struct Written {
    node: Node,
    title: String,
    folder: PathBuf,
}

/// Makes a component anew for each executor, so that it need not be `Clone` or `Sync`.
pub struct Maker<T> {
    written: Arc<Written>,
    new: fn(&mut Setup) -> Result<T>,
    waits: bool,
}

impl<T> Clone for Maker<T> {
    fn clone(&self) -> Self {
        Self { written: self.written.clone(), ..*self }
    }
}

impl<T> Maker<T> {
    /// Makes one to check the manifest. `also` are keys that we read on its behalf.
    pub fn plan(
        site: &mut Site,
        new: fn(&mut Setup) -> Result<T>,
        also: &[&'static str],
    ) -> Option<(Self, T)> {
        let component = site.component;
        let mut maker = Self::of(component.node.clone(), component.title(), site.folder, new);
        let mut setup = maker.setup(site.problems);
        let made = guarded(|| new(&mut setup));
        let Setup { mut asked, files, waits, .. } = setup;
        files.into_iter().for_each(|(path, place)| site.uses_file(Some(path), place, false));
        let made = match made {
            Ok(made) => made,
            Err(error) if error.blame == Blame::Reported => return None,
            Err(error) => {
                return site.refuse(
                    component.id.place,
                    &format!("cannot be set up: {error}"),
                    "check its keys",
                );
            }
        };
        asked.extend(also.iter().chain(component.section.common_keys()).filter(|key| **key != "tick"));
        maker.refuse_others(&asked, site.problems);
        maker.waits = waits;
        Some((maker, made))
    }

    /// Outside a topology, for a test. `keys` are in YAML.
    pub fn alone(keys: &str, new: fn(&mut Setup) -> Result<T>) -> Result<(Self, T)> {
        let (mut problems, keys) = (Problems::default(), if keys.trim().is_empty() { "{}" } else { keys });
        let made = orientstream_spec::manifest::parse_yaml(keys.as_bytes(), &mut problems).map(|node| {
            let maker = Self::of(node, "the bolt".to_owned(), Path::new(""), new);
            let mut setup = maker.setup(&mut problems);
            let (made, asked) = (new(&mut setup), setup.asked);
            made.inspect(|_| maker.refuse_others(&asked, &mut problems)).map(|made| (maker, made))
        });
        made.filter(|_| problems.is_empty())
            .unwrap_or_else(|| Err(Error::new(problems.render("keys").trim_end())))
    }

    pub fn make(&self) -> std::result::Result<T, Failure> {
        guarded(|| (self.new)(&mut self.setup(&mut Problems::default()))).map_err(Error::into_failure)
    }

    /// Makes it at its first use, since a redeploy must not wait for a user's code.
    pub fn fill<'a>(&self, slot: &'a mut Option<T>) -> std::result::Result<&'a mut T, Failure> {
        match slot {
            Some(made) => Ok(made),
            None => Ok(slot.insert(self.make()?)),
        }
    }

    /// Gives a stage `traits`, and those that `new` asked for.
    pub fn tune(&self, stage: Stage, traits: Traits) -> Stage {
        let stage = stage.with_traits(Traits { waits: self.waits, slow_per_record: self.waits, ..traits });
        stage
            .scaled(if self.waits { Scaling::ThreadsOr(MOST_WAITING) } else { Scaling::Threads })
            .can_fail(true)
    }

    fn of(node: Node, title: String, folder: &Path, new: fn(&mut Setup) -> Result<T>) -> Self {
        Self { written: Arc::new(Written { node, title, folder: folder.to_owned() }), new, waits: false }
    }

    fn setup<'a>(&'a self, problems: &'a mut Problems) -> Setup<'a> {
        Setup { written: &self.written, problems, asked: Vec::new(), files: Vec::new(), waits: false }
    }

    fn refuse_others(&self, known: &[&str], problems: &mut Problems) {
        let Written { node, title, .. } = &*self.written;
        for entry in node.entries().iter().filter(|entry| !known.contains(&entry.key.as_str())) {
            problems.add(
                entry.place,
                format!("{title} has no key `{}`", entry.key),
                suggest("its keys are", &entry.key, known),
            );
        }
    }
}
