//! Inputs: the example manifests, generated records, and public data kept beside the checkout.

use std::io::Write;
use std::path::{Path, PathBuf};

use orientstream_datasets::{Dataset, Generator, Parameters};

/// The path of a manifest in `tests/examples`.
pub fn example(name: &str) -> String {
    format!("{}/tests/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// `count` records, each ended by a newline.
pub fn generate(dataset: Dataset, seed: u64, keys: Option<u64>, count: usize) -> String {
    lines_of(dataset.generator(seed, keys), count)
}

/// A whole table of TPC-H at a scale factor, or one kind out of `scale` million Nexmark events.
pub fn generate_scaled(dataset: Dataset, scale: f64) -> String {
    lines_of(dataset.generator_with(Parameters { scale: Some(scale), ..Parameters::default() }), usize::MAX)
}

fn lines_of(mut generator: Box<dyn Generator>, count: usize) -> String {
    let mut text = Vec::new();
    for _ in 0..count {
        if !generator.write_next(&mut text) {
            break;
        }
        text.push(b'\n');
    }
    String::from_utf8(text).unwrap()
}

/// A file under `../shared/data`. If it is absent, the test is named as left out.
pub fn shared_data(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(name);
    if path.exists() {
        return Some(path);
    }
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The harness would hide what `eprintln!` prints for a test that passes.
    let _ = writeln!(std::io::stderr(), "left out: {test} needs ../shared/data/{name}");
    None
}
