//! Prometheus's own checker of metrics.

use std::path::PathBuf;

use crate::process::{capture, shell};
use crate::{Result, cache};

/// Debian's package is unpacked and not installed, since installing it would start a Prometheus server.
const UNPACK: &str = "mkdir -p lists/partial archives/partial \
    && apt=\"apt-get -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD\" && $apt update \
    && ($apt download promtool || $apt download prometheus) && dpkg -x ./*.deb package \
    && mv package/usr/bin/promtool . && rm -rf lists archives package ./*.deb ./*.bin";

pub fn fetch() -> Result<PathBuf> {
    if let Ok(installed) = capture(&mut shell("command -v promtool")) {
        return Ok(installed.trim().into());
    }
    let folder = cache::cache_folder()?.join("promtool");
    if !folder.exists() {
        cache::fill(&folder, |partial| capture(shell(UNPACK).current_dir(partial)).map(drop))
            .map_err(|error| format!("cannot fetch `promtool`; install Prometheus and try again: {error}"))?;
    }
    Ok(folder.join("promtool"))
}
