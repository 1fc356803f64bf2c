//! The component reference, made from the types that read the manifest.

use std::fmt::Write;

use orientstream_spec::manifest::{Common, Key, Settings};

use crate::registry::TYPES;

/// The text of `docs/components.md`.
pub fn reference() -> String {
    let mut page = "# Components\n\nThis page is generated from the configuration types. \
                    `ORIENTSTREAM_UPDATE_DOCS=1 cargo test reference` rewrites it.\n"
        .to_owned();
    section(&mut page, "Every component", Common::ABOUT, &Common::keys());
    for entry in TYPES {
        section(&mut page, &format!("`{}` {}", entry.name, entry.section), entry.about, &(entry.keys)());
    }
    page
}

fn section(page: &mut String, title: &str, about: &str, keys: &[Key]) {
    let _ = write!(page, "\n## {title}\n\n{}\n", about.trim());
    if !keys.is_empty() {
        page.push_str("\n| Key | Meaning | Value | Default |\n| --- | --- | --- | --- |\n");
    }
    for key in keys {
        let default = match key.default {
            Some(default) => format!("`{default}`"),
            None if key.required => "required".to_owned(),
            None => String::new(),
        };
        let _ = writeln!(
            page,
            "| `{}` | {} | {} | {default} |",
            key.name,
            key.about.replace('|', "\\|"),
            key.expects
        );
    }
}
