//! `models`: a topology's stored models, and which of them its sidecar uses.

use chrono::DateTime;
use clap::Subcommand;
use orientstream_predictor::TopologyModel;
use orientstream_sidecar::StoredModel;
use serde_json::{Value, json};

use super::scores::Misses;
use super::source::{Opened, StoreArguments};
use crate::exit::Exit;
use crate::log::to_stdout;

#[derive(Subcommand)]
pub enum ModelsCommand {
    /// Show a topology's models
    List(StoreArguments),
    /// Score two models on the samples that came after both
    Compare {
        first: i64,
        second: i64,
        #[command(flatten)]
        store: StoreArguments,
    },
    /// Make a model the current one, however it scores
    Promote {
        version: i64,
        #[command(flatten)]
        store: StoreArguments,
    },
    /// Go back to the model that was current before, or to none
    Rollback(StoreArguments),
}

pub fn models(command: &ModelsCommand, json: bool) -> Result<(), Exit> {
    let (result, text) = match command {
        ModelsCommand::List(store) => store.open()?.list()?,
        ModelsCommand::Compare { first, second, store } => store.open()?.compare([*first, *second])?,
        ModelsCommand::Promote { version, store } => store.open()?.promote(*version)?,
        ModelsCommand::Rollback(store) => store.open()?.roll_back()?,
    };
    to_stdout(&if json { result.to_string() } else { text });
    Ok(())
}

/// As JSON and as text.
type Shown = Result<(Value, String), Exit>;

impl Opened {
    fn current(&mut self) -> Result<Option<i64>, Exit> {
        Ok(self.store.current_model(&self.topology).map_err(Exit::Failed)?.map(|model| model.version))
    }

    pub fn current_model(&mut self) -> Result<TopologyModel, Exit> {
        let version = self.current()?.ok_or_else(|| self.none_promoted())?;
        Ok(self.load(version)?.1)
    }

    fn none_promoted(&self) -> Exit {
        Exit::Usage(format!("`{}` has no current model; `train --promote` makes one", self.topology))
    }

    fn load(&mut self, version: i64) -> Result<(StoredModel, TopologyModel), Exit> {
        let all = self.store.models(&self.topology).map_err(Exit::Failed)?;
        let missing =
            || Exit::Usage(format!("`{}` has no model {version}; see `models list`", self.topology));
        let stored = all.into_iter().find(|model| model.version == version).ok_or_else(missing)?;
        Ok((stored, self.store.model(&self.topology, version).map_err(Exit::Usage)?))
    }

    fn list(&mut self) -> Shown {
        let (all, current) = (self.store.models(&self.topology).map_err(Exit::Failed)?, self.current()?);
        let mut text = format!("{:>7}  {:25}{:8}{:>7}", "Version", "Trained", "Method", "Samples");
        for StoredModel { version, recorded_at, training, .. } in &all {
            let trained = DateTime::from_timestamp(*recorded_at, 0).unwrap_or_default().to_string();
            let method = format!("{:?}", training.method).to_lowercase();
            let mark = if current == Some(*version) { "  current" } else { "" };
            text += &format!("\n{version:>7}  {trained:25}{method:8}{:>7}{mark}", training.trials);
        }
        Ok((json!({"topology": self.topology, "current": current, "models": all}), text))
    }

    fn compare(&mut self, versions: [i64; 2]) -> Shown {
        let both = [self.load(versions[0])?, self.load(versions[1])?];
        let mut rows = self.store.trials(&self.topology, None).map_err(Exit::Failed)?;
        let [first, second] = both.each_ref().map(|(stored, _)| stored.training.is_before(&rows));
        let held_out = rows.iter().any(|row| first(row) && second(row));
        rows.retain(|row| !held_out || (first(row) && second(row)));
        let trials = Vec::from_iter(rows.into_iter().rev().take(500).map(|row| row.trial));
        let mut text = match held_out {
            true => format!("On {} samples that came after both:", trials.len()),
            false => format!(
                "No sample came after both, so these {} flatter a model that learned them:",
                trials.len()
            ),
        };
        let scores = both.map(|(stored, model)| {
            let misses = Misses::of(&model, &trials);
            text += &format!("\n  model {} {}", stored.version, misses.show());
            json!({"version": stored.version, "relative_error": misses})
        });
        Ok((json!({"samples": trials.len(), "held_out": held_out, "models": scores}), text))
    }

    fn promote(&mut self, version: i64) -> Shown {
        self.load(version)?;
        self.store.promote(&self.topology, version).map_err(Exit::Failed)?;
        self.show_current()
    }

    fn roll_back(&mut self) -> Shown {
        let version = self.current()?.ok_or_else(|| self.none_promoted())?;
        self.store.demote(&self.topology, version).map_err(Exit::Failed)?;
        self.show_current()
    }

    fn show_current(&mut self) -> Shown {
        let current = self.current()?;
        let text =
            current.map_or("No model is current".into(), |version| format!("Model {version} is current"));
        Ok((json!({"topology": self.topology, "current": current}), text))
    }
}
