//! `train`: from a table to a model file.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::dataset::{Dataset, DatasetArguments, MethodName};
use super::model_file::ModelFile;
use crate::exit::Exit;
use crate::log::to_stdout;

const LEAST_ROWS: usize = 8;

#[derive(Args)]
pub struct TrainArguments {
    #[command(flatten)]
    dataset: DatasetArguments,
    /// The file to write the model to
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    #[arg(long, default_value = "blend")]
    method: MethodName,
}

pub fn train(TrainArguments { dataset, out, method }: &TrainArguments, json: bool) -> Result<(), Exit> {
    ModelFile::check_destination(out)?;
    let (seed, dataset) = (dataset.seed, Dataset::read(dataset, LEAST_ROWS)?);
    let (model, outliers) = dataset.fit(method.options(seed));
    let Dataset { inputs, account, .. } = dataset;
    ModelFile { target: account.target.clone(), inputs, model }.write(out)?;
    let out = out.display().to_string();
    to_stdout(&match json {
        true => json!({"model": out, "method": method, "seed": seed, "table": account, "outliers": outliers})
            .to_string(),
        false => format!("{}{}\nWrote {out}", account.show(), outliers.show("Outliers, not learned")),
    });
    Ok(())
}
