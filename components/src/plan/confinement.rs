//! The folders, variables and programs that a submitted manifest may use.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use orientstream_spec::manifest::{Gate, PathSetting};

/// The server's own, which no pattern lets out.
const OWN_SECRETS: [&str; 3] = ["ORIENTSTREAM_STORE", "ORIENTSTREAM_TOKEN", "ORIENTSTREAM_WEBHOOK"];

#[derive(Debug, Default)]
pub struct Confinement {
    /// These and `private` have no links in them.
    pub folders: Vec<PathBuf>,
    /// Files and folders that stay out of reach even within `folders`.
    pub private: Vec<PathBuf>,
    /// Names, or prefixes that end in `*`.
    pub variables: Vec<String>,
    pub may_start_programs: bool,
}

impl Confinement {
    pub fn admits(&self, path: &Path) -> bool {
        real(path).is_some_and(|path| {
            self.folders.iter().any(|folder| path.starts_with(folder))
                && !self.private.iter().any(|private| path.starts_with(private))
        })
    }

    pub fn admits_variable(&self, name: &str) -> bool {
        !OWN_SECRETS.contains(&name)
            && self
                .variables
                .iter()
                .any(|it| it.strip_suffix('*').map_or(it == name, |prefix| name.starts_with(prefix)))
    }

    /// Whether a glob could come to match something private, given its last folder without a wildcard.
    pub(crate) fn is_reached_by(
        &self,
        folder: &Path,
        pattern: &Path,
        matches: impl Fn(&Path) -> bool,
    ) -> bool {
        let Some(folder) = real(&Path::new(".").join(folder)) else { return true };
        self.private.iter().filter_map(|private| private.strip_prefix(&folder).ok()).any(|below| {
            let is_hidden =
                below.to_string_lossy().starts_with('.') && !pattern.to_string_lossy().starts_with('.');
            let goes_deeper =
                pattern.iter().count() > below.iter().count() || pattern.iter().any(|it| it == "**");
            matches(below) || (goes_deeper && !is_hidden && folder.join(below).is_dir())
        })
    }

    pub(super) fn gate(self: &Arc<Self>, folder: &Path) -> Arc<dyn Gate> {
        Arc::new(ManifestGate { confinement: self.clone(), folder: folder.to_owned() })
    }
}

/// Where `path` leads once links are followed. `None` if that cannot be known yet.
fn real(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    // A link to nothing counts as there, and then cannot be resolved.
    let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    is_plain.then_some(existing.canonicalize().ok()?.join(rest))
}

#[derive(Debug)]
struct ManifestGate {
    confinement: Arc<Confinement>,
    folder: PathBuf,
}

impl Gate for ManifestGate {
    fn admit_path(&self, path: &PathSetting) -> Result<(), [String; 2]> {
        let Some(path) = path.resolve(&self.folder).filter(|path| !self.confinement.admits(path)) else {
            return Ok(());
        };
        let folders =
            Vec::from_iter(self.confinement.folders.iter().map(|folder| folder.display().to_string()));
        Err([
            format!("the server does not let manifests use {}", path.display()),
            format!(
                "they may use {}, less the server's own files; `serve --allow-dir` changes that",
                folders.join(", ")
            ),
        ])
    }

    fn admit_variable(&self, name: &str) -> Result<(), [String; 2]> {
        match self.confinement.admits_variable(name) {
            true => Ok(()),
            false => Err([
                format!("the server does not let manifests read the variable `{name}`"),
                format!("start it with `--allow-env {name}`, and with the variable set"),
            ]),
        }
    }
}
