//! `submit`.

use clap::Args;
use orientstream_components::{Rejected, read_manifest};
use orientstream_server::api::{StateEffect, Submit, Submitted};
use orientstream_spec::TuningMode;
use orientstream_spec::manifest::{Problems, manifest_text};

use super::{ServerArguments, show};
use crate::cli::{ManifestArguments, setting};
use crate::exit::Exit;

#[derive(Args)]
pub struct SubmitArguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// auto, scale_up, recommend or off, in place of the manifest's mode
    #[arg(long, value_name = "MODE", value_parser = setting::<TuningMode>)]
    tuning: Option<TuningMode>,
    /// Upgrade the topology of this name in place
    #[arg(long)]
    replace: bool,
    /// Change nothing, and show the difference and the state affected
    #[arg(long)]
    dry_run: bool,
    /// Let a component give up the stored state that it cannot resume
    #[arg(long, value_name = "ID")]
    drop_state: Vec<String>,
    /// Let file sinks replace files that have content
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    server: ServerArguments,
}

pub fn submit(arguments: &SubmitArguments, json: bool) -> Result<(), Exit> {
    let path = &arguments.manifest.manifest;
    let rejected = |problems| Exit::Manifest(Rejected { file: path.display().to_string(), problems });
    let folder = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    let mut problems = Problems::default();
    let text = manifest_text(&read_manifest(path).map_err(Exit::Manifest)?, &mut problems);
    let request = Submit {
        manifest: text.ok_or_else(|| rejected(problems.all().to_vec()))?,
        folder: folder.filter(|folder| folder.to_str().is_some()),
        set: arguments.manifest.set.iter().cloned().collect(),
        tuning: arguments.tuning,
        replace: arguments.replace,
        dry_run: arguments.dry_run,
        drop_state: arguments.drop_state.clone(),
        overwrite: arguments.overwrite,
    };
    let reply: Submitted = arguments.server.client()?.post("/topologies", &request).map_err(|refusal| {
        if refusal.problems.is_empty() { refusal.into() } else { rejected(refusal.problems) }
    })?;
    show(&reply, json, |reply| {
        let mut lines = Vec::new();
        if arguments.dry_run && reply.replaces {
            let is_same = reply.difference.is_empty();
            lines.push(
                if is_same { "It is the same as the one submitted" } else { reply.difference.trim_end() }
                    .into(),
            );
        }
        lines.extend(reply.state.iter().filter(|it| arguments.dry_run || it.fate == "dropped").map(effect));
        if request.folder.as_ref() != Some(&reply.folder) {
            lines.push(format!("Its paths start at {} on the server", reply.folder.display()));
        }
        lines.push(reply.message.clone());
        lines.join("\n")
    });
    Ok(())
}

fn effect(StateEffect { component, fate, why }: &StateEffect) -> String {
    match (&**fate, why) {
        ("kept", _) => format!("`{component}` keeps its state"),
        (_, Some(why)) => {
            format!("`{component}` loses its state, which takes `--drop-state {component}`: {why}")
        }
        _ => format!("`{component}` starts afresh"),
    }
}
