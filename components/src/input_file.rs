//! A file that a component reads whole, such as a certificate or a schema.

use std::path::PathBuf;

use orientstream_spec::manifest::PathSetting;

use crate::plan::Site;

/// Resolves and registers it. It need not exist for a manifest that is only checked.
pub fn input_file(written: &PathSetting, site: &mut Site) -> Option<PathBuf> {
    let Some(path) = written.resolve(site.folder) else {
        return site.refuse(written.place, "cannot take this from standard input", "name a file");
    };
    site.uses_file(Some(path.clone()), written.place, false);
    if site.options.check_only || path.is_file() {
        return Some(path);
    }
    site.refuse(
        written.place,
        &format!("cannot read {}: it is no file", path.display()),
        where_paths_start(site),
    )
}

pub fn where_paths_start(site: &Site) -> &'static str {
    match site.options.confinement {
        Some(_) => {
            "a path starts at the manifest's folder if the server may use that, as `serve --allow-dir` says, \
                    and otherwise at the folder that the server was started in"
        }
        None => "a path in the manifest starts at its folder, and one from `--set` at the working directory",
    }
}
