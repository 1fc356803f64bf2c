//! The console's files, which are built into the binary.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

const ICON: &str = "image/svg+xml";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! embedded {
    ($kind:expr, $name:literal) => {
        (concat!("/", $name), $kind, include_str!(concat!("../../console/", $name)))
    };
}

/// Where the files are served. Its name changes with their content, so a browser may keep them for ever.
pub static FOLDER: LazyLock<String> = LazyLock::new(|| {
    format!("console-{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(FILES))
});
pub const KEPT_FOR_EVER: &str = "max-age=31536000, immutable";

/// It names every script, so that a browser need not find them one import after another.
pub fn page() -> String {
    let scripts = FILES.iter().filter(|(_, kind, _)| *kind == SCRIPT);
    let links = scripts.map(|(path, ..)| format!("<link rel=\"modulepreload\" href=\".{path}\">\n"));
    let page =
        include_str!("../../console/index.html").replace("</head>", &(String::from_iter(links) + "</head>"));
    page.replace("=\"./", &format!("=\"{}/", *FOLDER))
}

/// Each is a path, a media type and the content.
pub const FILES: &[(&str, &str, &str)] = &[
    embedded!(ICON, "icon.svg"),
    embedded!(STYLE, "styles/base.css"),
    embedded!(STYLE, "styles/charts.css"),
    embedded!(STYLE, "styles/widgets.css"),
    embedded!(SCRIPT, "core/api.js"),
    embedded!(SCRIPT, "core/dom.js"),
    embedded!(SCRIPT, "core/feed.js"),
    embedded!(SCRIPT, "core/format.js"),
    embedded!(SCRIPT, "main.js"),
    embedded!(SCRIPT, "pages/changes.js"),
    embedded!(SCRIPT, "pages/models.js"),
    embedded!(SCRIPT, "pages/overview.js"),
    embedded!(SCRIPT, "pages/review.js"),
    embedded!(SCRIPT, "pages/sign-in.js"),
    embedded!(SCRIPT, "pages/submit.js"),
    embedded!(SCRIPT, "pages/topology.js"),
    embedded!(SCRIPT, "parts/actions.js"),
    embedded!(SCRIPT, "parts/axes.js"),
    embedded!(SCRIPT, "parts/candidates.js"),
    embedded!(SCRIPT, "parts/chart.js"),
    embedded!(SCRIPT, "parts/comparison.js"),
    embedded!(SCRIPT, "parts/dag.js"),
    embedded!(SCRIPT, "parts/decisions.js"),
    embedded!(SCRIPT, "parts/editor.js"),
    embedded!(SCRIPT, "parts/frame.js"),
    embedded!(SCRIPT, "parts/records.js"),
    embedded!(SCRIPT, "parts/standing.js"),
    embedded!(SCRIPT, "parts/submission.js"),
    embedded!(SCRIPT, "parts/top-bar.js"),
    embedded!(SCRIPT, "parts/what-if.js"),
    embedded!(SCRIPT, "parts/widgets.js"),
    embedded!(SCRIPT, "parts/workers.js"),
];
