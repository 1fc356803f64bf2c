//! Where a topology's samples come from: a store, or a table that `samples export` wrote.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Args;
use orientstream_components::quoted;
use orientstream_predictor::{Figure, Scenario, Trial};
use orientstream_sidecar::{Store, StoredTrial};
use orientstream_spec::manifest::suggest;
use serde_json::{Value, json};

use super::csv;
use crate::cli::setting;
use crate::exit::Exit;
use crate::offline::table::{Remarks, Table};
use crate::stores::StoreLocation;

/// More would cost much time and gain little.
const MOST_TRIALS: usize = 1500;

#[derive(Args)]
pub struct StoreArguments {
    /// A state folder, sqlite://FILE or postgres://…
    #[arg(long, value_name = "URL")]
    pub store: Option<String>,
    /// The topology's name, if the store has several
    #[arg(long, value_name = "NAME", requires = "store")]
    pub topology: Option<String>,
}

pub struct Opened {
    pub store: Store,
    pub topology: String,
}

impl StoreArguments {
    pub fn location(&self) -> Result<StoreLocation, Exit> {
        StoreLocation::parse(
            self.store.as_deref().ok_or_else(|| Exit::Usage("say where with `--store`".into()))?,
        )
    }

    pub fn open(&self) -> Result<Opened, Exit> {
        let location = self.location()?;
        if let Some(file) = location.file().filter(|file| !file.is_file()) {
            let why =
                format!("there is no store at {}; `profile` or `run --state-dir` makes one", file.display());
            return Err(Exit::Usage(why));
        }
        let store = location.open().map_err(Exit::Usage)?;
        let known = store.topologies().map_err(Exit::Failed)?;
        let why = match (&self.topology, &known[..]) {
            (_, []) => "has no samples; `profile` or `run --state-dir` adds some".to_owned(),
            (None, [topology]) => return Ok(Opened { store, topology: topology.clone() }),
            (Some(topology), _) if known.contains(topology) => {
                return Ok(Opened { store, topology: topology.clone() });
            }
            (Some(name), _) => {
                format!("has no topology {}\n  {}", quoted(name), suggest("it has", name, &known))
            }
            (None, _) => format!("has {}; choose one with `--topology`", known.join(", ")),
        };
        Err(Exit::Usage(format!("{} {why}", store.name())))
    }
}

#[derive(Args)]
pub struct Since {
    /// Only the store's samples of this last stretch of time, such as 7d
    #[arg(long, value_name = "D", requires = "store", value_parser = setting::<Duration>)]
    since: Option<Duration>,
    /// Only the store's samples of this profile, or with `run` only a sidecar's
    #[arg(long, value_name = "NAME", requires = "store")]
    origin: Option<String>,
}

impl Opened {
    pub fn trials(&self, since: &Since) -> Result<Vec<StoredTrial>, Exit> {
        let seconds = since.since.map(|since| since.as_secs() as i64);
        let mut rows = self.store.trials(&self.topology, seconds).map_err(Exit::Failed)?;
        rows.retain(|row| since.origin.as_ref().is_none_or(|origin| *origin == row.trial.scenario.origin));
        Ok(rows)
    }
}

pub struct Samples {
    /// Oldest first.
    pub rows: Vec<StoredTrial>,
    pub opened: Option<Opened>,
    /// The figure that `predict` adds to a table, and that is plotted.
    pub target: Figure,
    usable_rows: usize,
    left_out: Remarks,
}

impl Samples {
    pub fn of_store(opened: Opened, since: &Since, target: Option<&str>) -> Result<Self, Exit> {
        Self::new(opened.trials(since)?, Some(opened), target, Remarks::default())
    }

    pub fn of_table(table: &Table, target: Option<&str>) -> Result<Self, Exit> {
        let (rows, left_out) = csv::read(table)?;
        Self::new(rows, None, target, left_out)
    }

    fn new(
        mut rows: Vec<StoredTrial>,
        opened: Option<Opened>,
        target: Option<&str>,
        left_out: Remarks,
    ) -> Result<Self, Exit> {
        let name = target.unwrap_or(Figure::Cores.name());
        let target = Figure::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let fix = suggest("their targets are", name, Figure::ALL.map(Figure::name));
                Exit::Usage(format!("a topology's samples cannot have the target {}\n  {fix}", quoted(name)))
            })?;
        let usable_rows = rows.len();
        rows.sort_by_key(|row| row.recorded_at);
        // What a sidecar measured is mostly copies, so the oldest of that goes first.
        let mut excess = usable_rows.saturating_sub(MOST_TRIALS);
        rows.retain(|row| {
            let goes = excess > 0 && row.trial.scenario.origin == Scenario::LIVE;
            excess -= usize::from(goes);
            !goes
        });
        rows.drain(..excess);
        Ok(Self { rows, opened, target, usable_rows, left_out })
    }

    pub fn at_least(self, least: usize) -> Result<Self, Exit> {
        match self.rows.len() {
            count if count < least => Err(Exit::Usage(format!(
                "too few samples: {count} can be used, and at least {least} are needed; `profile` adds more{}",
                self.left_out.show("Left out")
            ))),
            _ => Ok(self),
        }
    }

    pub fn trials(&self) -> Vec<Trial> {
        self.rows.iter().map(|row| row.trial.clone()).collect()
    }

    pub fn account(&self) -> Value {
        json!({"usable_rows": self.usable_rows, "rows_used": self.rows.len(), "left_out": self.left_out, "profiles": self.profiles()})
    }

    /// With their rows.
    fn profiles(&self) -> BTreeMap<&str, usize> {
        let mut profiles = BTreeMap::new();
        let origins = self.rows.iter().map(|row| row.trial.scenario.origin.as_str());
        origins
            .filter(|origin| *origin != Scenario::LIVE)
            .for_each(|it| *profiles.entry(it).or_default() += 1);
        profiles
    }

    pub fn show(&self) -> String {
        let of =
            (self.rows.len() < self.usable_rows).then(|| format!(", the latest of {}", self.usable_rows));
        let profiles =
            Vec::from_iter(self.profiles().iter().map(|(name, rows)| format!("{} ({rows})", quoted(name))));
        let mixed = (profiles.len() > 1).then(|| {
            format!(
                "\nWarning: they mix profiles whose manifest, `--set` or trial length differ, which a model cannot tell \
                 apart: {}. `--origin` picks one from a store",
                profiles.join(", ")
            )
        });
        let [of, mixed] = [of, mixed].map(Option::unwrap_or_default);
        format!("Samples: {}{of}{}{mixed}", self.rows.len(), self.left_out.show("Left out"))
    }

    /// Each figure's outliers, by their line in the table or their id in the store.
    pub fn name_outliers(&self, outliers: &[Vec<usize>; 3]) -> Remarks {
        let mut remarks = Remarks::default();
        for (figure, rows) in Figure::ALL.into_iter().zip(outliers) {
            for StoredTrial { id, trial, .. } in rows.iter().map(|row| &self.rows[*row]) {
                remarks.add(*id as u64, format!("`{}` is {}", figure.name(), figure.of(trial)));
            }
        }
        remarks
    }
}
