//! The manual against the product.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::Scratch;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
fn the_component_reference_is_current() {
    let (path, generated) = (in_project("docs/components.md"), orientstream_components::reference());
    if std::env::var_os("ORIENTSTREAM_UPDATE_DOCS").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    let current = fs::read_to_string(path).is_ok_and(|written| written == generated);
    assert!(current, "run `ORIENTSTREAM_UPDATE_DOCS=1 cargo test reference`");
}

#[test]
fn every_whole_manifest_in_the_manual_is_valid() {
    let pages = fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut checked = 0;
    for page in
        pages.filter(|page| page.extension().is_some_and(|it| it == "md")).chain([in_project("README.md")])
    {
        let text = fs::read_to_string(page).unwrap();
        let examples = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for manifest in examples.filter(|example| example.starts_with("version: 1")) {
            let scratch = Scratch::new();
            scratch.write("example.yaml", manifest);
            scratch.run(&["validate", "example.yaml"]).succeeds();
            checked += 1;
        }
    }
    assert!(checked >= 2, "only {checked} manifests were found");
}

#[test]
fn cargo_run_has_one_binary_to_choose() {
    let mut cargo = Command::new(env!("CARGO"));
    let output =
        cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(in_project("")).output();
    let metadata: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let chosen = metadata["packages"].as_array().unwrap().iter().filter_map(|it| it["default_run"].as_str());
    assert_eq!(Vec::from_iter(chosen), ["orientstream"]);
}
