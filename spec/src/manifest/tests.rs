use std::path::{Path, PathBuf};

use super::*;

const SMALL: &str = "version: 1\nname: t\nparams:\n  input: a.txt\nspouts:\n  s:\n    type: file\n    path: ${input}\n\
                     sinks:\n  k:\n    type: count\n    from: s\n";

fn read(bytes: impl AsRef<[u8]>, set: &[(&str, &str)]) -> (Option<Manifest>, String) {
    let set: Vec<_> = set.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let env = |name: &str| (name == "TOKEN").then(|| "hunter22".to_owned());
    let mut problems = Problems::default();
    let manifest = Manifest::read(bytes.as_ref(), &Outside { set: &set, env: &env }, &mut problems);
    (manifest, problems.render("m.yaml"))
}

fn spout_path(bytes: impl AsRef<[u8]>, set: &[(&str, &str)]) -> PathBuf {
    let (manifest, problems) = read(bytes, set);
    assert_eq!(problems, "");
    let node = manifest.unwrap().components[0].node.get("path").cloned().unwrap();
    PathSetting::read(&node, "path", &mut Problems::default()).unwrap().resolve(Path::new("jobs")).unwrap()
}

#[test]
fn written_paths_start_at_the_manifest_and_set_paths_at_the_working_directory() {
    assert_eq!(spout_path(SMALL, &[]), Path::new("jobs/a.txt"));
    assert_eq!(spout_path(SMALL, &[("input", "b.txt")]), Path::new("b.txt"));
}

#[test]
fn a_parameter_adds_no_structure_and_no_reference() {
    for value in ["x\nsinks: {}", "[a, b]", "${env:TOKEN}"] {
        assert_eq!(spout_path(SMALL, &[("input", value)]), Path::new(value));
    }
}

#[test]
fn every_way_of_saving_reads_the_same() {
    let utf16: Vec<u8> = format!("\u{feff}{SMALL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [format!("\u{feff}{SMALL}"), SMALL.replace('\n', "\r\n"), format!("---\n{SMALL}...\n")];
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(spout_path(bytes, &[]), Path::new("jobs/a.txt"));
    }
}

#[test]
fn all_problems_come_at_once_with_their_places() {
    let text = format!("{SMALL}    parallelism: 0\nslo:\n  latncy: 1s\n  throughput: 500\n");
    assert_eq!(
        read(text, &[("inptu", "x")]).1,
        "m.yaml:4:3: `--set inptu=…` names no parameter of this manifest\n  \
         its `params` are: input. Did you mean `input`?\n\
         m.yaml:13:18: `parallelism` cannot be `0`\n  write a number from 1 to 1024, or `{min, max, start}`\n\
         m.yaml:15:3: `slo` has no key `latncy`\n  its keys are: latency, throughput. Did you mean `latency`?\n\
         m.yaml:16:15: `throughput` cannot be `500`\n  write a rate with its unit, such as `500/s` or `50k/s`\n"
    );
}

#[test]
fn a_secret_is_never_shown() {
    let (manifest, problems) = read(format!("{SMALL}slo:\n  latency: ${{env:TOKEN}}\n"), &[]);
    assert!(problems.contains("`latency` cannot be `${env:TOKEN}`"), "{problems}");
    assert_eq!(manifest.unwrap().secrets.mask("GET /?key=hunter22"), "GET /?key=${env:TOKEN}");
}

#[test]
fn hostile_files_are_refused() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..20 {
        bomb += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 8].join(", "));
    }
    assert!(read(bomb, &[]).1.contains("aliases expand to more than 4MiB"));
    assert!(
        read(format!("a: {}{}", "[".repeat(99), "]".repeat(99)), &[]).1.contains("nested more than 32 deep")
    );
    assert!(read(vec![b'#'; 2 << 20], &[]).1.contains("larger than 1MiB"));
    assert!(read("", &[]).1.contains("the manifest is empty"));
}

#[test]
fn merge_keys_yield_to_written_ones() {
    let text = SMALL.replace("  s:\n", "  r: &base {type: file, path: c.txt}\n  s:\n    <<: *base\n");
    let manifest = read(text, &[]).0.unwrap();
    assert_eq!(manifest.components[1].node.get("path").unwrap().as_str(), Some("a.txt"));
}
