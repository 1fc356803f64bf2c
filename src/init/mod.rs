//! `init`, which writes a starter manifest.

mod sample;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use orientstream_components::{Inferred, Options, load_bytes};
use orientstream_spec::manifest::is_name;
use serde_json::{Value, json};

use crate::exit::Exit;
use crate::log::to_stdout;

#[derive(Args)]
pub struct InitArguments {
    /// A file of JSON, CSV or lines to infer the fields from. With no sample, the records are made up
    sample: Option<PathBuf>,
    /// A Kafka topic to infer the fields from
    #[arg(long, requires = "brokers", conflicts_with = "sample")]
    topic: Option<String>,
    /// Where the topic's cluster is
    #[arg(long, value_name = "HOST:PORT", requires = "topic")]
    brokers: Option<String>,
    /// One more key for the spout, such as 'tls: {ca: ca.pem}'; may be repeated
    #[arg(long, value_name = "KEY: VALUE")]
    with: Vec<String>,
    /// The topology's name; by default that of the sample
    #[arg(long)]
    name: Option<String>,
    /// The manifest to write, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "topology.yaml")]
    out: PathBuf,
}

pub fn init(arguments: &InitArguments, json: bool) -> Result<(), Exit> {
    let InitArguments { out, topic, .. } = arguments;
    let mut keys = source(arguments)?;
    let (is_made_up, mut fields) = (arguments.sample.is_none() && topic.is_none(), Inferred::new());
    if !is_made_up {
        let format = sample::infer(&keys, out, topic.is_some(), &mut fields)?;
        keys.extend(format);
    }
    if !fields.is_empty() {
        keys.push("fields:".to_owned());
        keys.extend(fields.iter().map(|(name, kind)| format!("  {}: {}", scalar(name), flow(kind))));
    }
    let (name, keys) = (name(arguments), keys.join("\n    "));
    let manifest = format!(include_str!("starter.yaml"), name = scalar(&name), keys = keys);
    load_bytes(manifest.as_bytes(), out, &Options { check_only: true, ..Options::default() })
        .map_err(Exit::Manifest)?;
    if out == Path::new("-") {
        to_stdout(manifest.trim_end());
        return Ok(());
    }
    let file = OpenOptions::new().write(true).create_new(true).open(out);
    file.and_then(|mut file| file.write_all(manifest.as_bytes())).map_err(|error| {
        Exit::Usage(format!("cannot write to {}: {error}; `--out` names another file", out.display()))
    })?;
    to_stdout(&match json {
        true => json!({"file": out.to_string_lossy(), "name": name, "fields": fields}).to_string(),
        false => format!("Wrote {0}. Check its fields, and then: orientstream run {0}", out.display()),
    });
    Ok(())
}

/// The spout's keys, but for its format.
fn source(
    InitArguments { sample, topic, brokers, with, out, .. }: &InitArguments,
) -> Result<Vec<String>, Exit> {
    let mut keys = match (sample, topic.as_ref().zip(brokers.as_ref())) {
        (Some(file), _) => vec!["type: file".to_owned(), format!("path: {}", text(&path_from(out, file)?))],
        (_, Some((topic, brokers))) => {
            vec![
                "type: kafka".to_owned(),
                format!("brokers: {}", text(brokers)),
                format!("topic: {}", text(topic)),
            ]
        }
        _ => ["type: generator", "dataset: logs", "rate: 10/s"].map(str::to_owned).into(),
    };
    keys.extend(with.iter().flat_map(|key| key.lines()).map(str::to_owned));
    Ok(keys)
}

/// A manifest's paths start at its own folder.
fn path_from(manifest: &Path, file: &Path) -> Result<String, Exit> {
    let unusable =
        |why: &dyn std::fmt::Display| Exit::Usage(format!("cannot sample {}: {why}", file.display()));
    if !file.metadata().map_err(|error| unusable(&error))?.is_file() {
        return Err(unusable(&"it is not a plain file"));
    }
    let is_here = manifest.parent().is_none_or(|folder| folder.as_os_str().is_empty());
    let path = if is_here { Ok(file.to_owned()) } else { std::path::absolute(file) };
    path.map_err(|error| unusable(&error))?
        .into_os_string()
        .into_string()
        .map_err(|_| unusable(&"its name is not UTF-8"))
}

fn name(InitArguments { name, sample, topic, .. }: &InitArguments) -> String {
    let stem =
        sample.as_ref().and_then(|file| file.file_prefix()).map(|stem| stem.to_string_lossy().into_owned());
    let derived =
        stem.or(topic.clone()).map(|it| it.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"));
    name.clone().or(derived.filter(|it| is_name(it))).unwrap_or_else(|| "starter".to_owned())
}

/// A value in which nothing is taken for a parameter.
fn text(value: &str) -> String {
    scalar(&value.replace("${", "$${"))
}

fn scalar(value: &str) -> String {
    let is_plain = value.starts_with(|c: char| c.is_ascii_alphabetic())
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !value.eq_ignore_ascii_case("null");
    if is_plain { value.to_owned() } else { json!(value).to_string() }
}

fn flow(kind: &Value) -> String {
    match kind {
        Value::Array(item) => format!("[{}]", flow(&item[0])),
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                Vec::from_iter(fields.iter().map(|(name, kind)| format!("{}: {}", scalar(name), flow(kind))))
                    .join(", ")
            )
        }
        _ => kind.as_str().unwrap_or_default().to_owned(),
    }
}
