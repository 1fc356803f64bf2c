//! `train` on a topology's samples: to a file, or to the store's next version.

use std::path::Path;

use orientstream_predictor::{Options, TopologyModel, Trial};
use orientstream_sidecar::{StoredTrial, Training};
use serde::Serialize;
use serde_json::json;

use super::Samples;
use super::scores::{FOLDS, Misses, fit, folds};
use super::source::Opened;
use crate::exit::Exit;
use crate::log::to_stdout;
use crate::offline::model_file::ModelFile;

/// The current model is judged only on samples that came after it, and only if there are this many.
const LEAST_NEW: usize = 4;
/// A smaller gain is chance, and no reason to make sidecars start over.
const LEAST_GAIN: f64 = 0.02;

#[derive(Serialize)]
struct Contest {
    promoted: bool,
    reason: String,
}

pub fn train(
    mut samples: Samples,
    options: Options,
    out: Option<&Path>,
    promote: bool,
    json: bool,
) -> Result<(), Exit> {
    let (model, outliers) = TopologyModel::fit(options, &samples.trials()).expect("there are samples");
    let outliers = samples.name_outliers(&outliers);
    let (mut version, mut contest) = (None, None);
    if let Some(opened) = &mut samples.opened {
        contest = promote.then(|| hold_contest(opened, &samples.rows, options)).transpose()?;
        let last_trial = samples.rows.iter().map(|row| row.id).max().unwrap_or(0);
        let training =
            Training { method: options.method, seed: options.seed, trials: samples.rows.len(), last_trial };
        let added = opened.store.add_model(&opened.topology, &model, &training).map_err(Exit::Failed)?;
        if contest.as_ref().is_some_and(|contest| contest.promoted) {
            opened.store.promote(&opened.topology, added).map_err(Exit::Failed)?;
        }
        version = Some(added);
    }
    out.map(|out| ModelFile::Topology(samples.target, Box::new(model)).write(out)).transpose()?;
    let out = out.map(|out| out.display().to_string());
    if json {
        let (promoted, reason) = contest.map_or((false, None), |it| (it.promoted, Some(it.reason)));
        let all = json!({"model": out, "version": version, "promoted": promoted, "reason": reason,
            "method": options.method, "seed": options.seed, "table": samples.account(), "outliers": outliers});
        to_stdout(&all.to_string());
        return Ok(());
    }
    let mut text = samples.show() + &outliers.show("Outliers, not learned");
    text.extend(out.map(|out| format!("\nWrote {out}")));
    text.extend(version.map(|version| format!("\nStored model {version}")));
    text.extend(contest.map(|it| format!("\npromoted: {}, as {}", it.promoted, it.reason)));
    to_stdout(&text);
    Ok(())
}

/// Sets the current model against one trained like the new one, on samples that neither has learned.
fn hold_contest(
    Opened { store, topology }: &mut Opened,
    rows: &[StoredTrial],
    options: Options,
) -> Result<Contest, Exit> {
    let Some(current) = store.current_model(topology).map_err(Exit::Failed)? else {
        return Ok(Contest { promoted: true, reason: "there was no current model".into() });
    };
    let (version, is_new) = (current.version, current.training.is_before(rows));
    let (new, old): (Vec<_>, Vec<_>) = rows.iter().partition(|row| is_new(row));
    let champion = match store.model(topology, version) {
        Ok(champion) => champion,
        Err(why) => {
            return Ok(Contest { promoted: false, reason: format!("{why}; `models promote` replaces it") });
        }
    };
    if new.len() < LEAST_NEW {
        let reason = format!(
            "{} samples are newer than model {version}, and a comparison needs {LEAST_NEW}",
            new.len()
        );
        return Ok(Contest { promoted: false, reason });
    }
    let new = Vec::from_iter(new.into_iter().map(|row| row.trial.clone()));
    let folds = folds(&new, options.seed);
    // A running topology may show too few configurations to hold some out, and then its latest samples serve.
    let has_all_folds = folds.contains(&(FOLDS - 1));
    let is_held_out = |row: usize| if has_all_folds { folds[row] == 0 } else { 3 * row >= 2 * new.len() };
    let part = |held_out: bool| {
        (0..new.len()).filter(move |row| is_held_out(*row) == held_out).map(|row| new[row].clone())
    };
    let learned: Vec<Trial> = old.into_iter().map(|row| row.trial.clone()).chain(part(false)).collect();
    let held_out = Vec::from_iter(part(true));
    let [ours, theirs] = [&fit(options, &learned), &champion].map(|model| Misses::of(model, &held_out));
    Ok(Contest {
        promoted: ours.cores + ours.memory_bytes < (1.0 - LEAST_GAIN) * (theirs.cores + theirs.memory_bytes),
        reason: format!(
            "on {} held-out samples it {}, and model {version} {}",
            held_out.len(),
            ours.show(),
            theirs.show()
        ),
    })
}
