//! `train`: from a table or a store to a model.

use std::path::PathBuf;

use clap::Args;
use orientstream_predictor::Options;
use serde_json::json;

use super::dataset::{Dataset, DatasetArguments, MethodName, Source};
use super::model_file::{ModelFile, TableModel};
use crate::exit::Exit;
use crate::log::to_stdout;

const LEAST_ROWS: usize = 8;

#[derive(Args)]
pub struct TrainArguments {
    #[command(flatten)]
    dataset: DatasetArguments,
    /// The file to write the model to
    #[arg(long, value_name = "MODEL", required_unless_present = "store")]
    out: Option<PathBuf>,
    /// Make it the store's current model, if it beats that on held-out samples
    #[arg(long, requires = "store")]
    promote: bool,
    #[arg(long, default_value = "blend")]
    method: MethodName,
}

pub fn train(
    TrainArguments { dataset, out, promote, method }: &TrainArguments,
    json: bool,
) -> Result<(), Exit> {
    let (seed, out) = (dataset.seed, out.as_deref());
    out.map(ModelFile::check_destination).transpose()?;
    let (dataset, out) = match Source::read(dataset, LEAST_ROWS)? {
        Source::Table(dataset) => (dataset, out.expect("it is required without a store")),
        Source::Topology(samples) => {
            // A sidecar refits it as it goes on learning, so its window is a stream's.
            let options = Options { window: Options::default().window, ..method.options(seed) };
            return super::own::train(*samples, options, out, *promote, json);
        }
    };
    let (model, outliers) = dataset.fit(method.options(seed));
    let Dataset { inputs, account, .. } = dataset;
    ModelFile::Table(TableModel { target: account.target.clone(), inputs, model }).write(out)?;
    let out = out.display().to_string();
    to_stdout(&match json {
        true => json!({"model": out, "method": method, "seed": seed, "table": account, "outliers": outliers})
            .to_string(),
        false => format!("{}{}\nWrote {out}", account.show(), outliers.show("Outliers, not learned")),
    });
    Ok(())
}
