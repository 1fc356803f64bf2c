//! `predict` with a model of a topology: for each row of a table, or what it would need at a rate.

use clap::Args;
use orientstream_components::{SheetRow, quoted};
use orientstream_predictor::{Figure, Interval, Need, Scenario, TopologyModel};
use orientstream_spec::manifest::suggest;
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use serde_json::json;

use super::csv::{Columns, PARALLELISM, PARAM};
use crate::cli::assignment;
use crate::exit::Exit;
use crate::log::to_stdout;
use crate::offline::predict::write_predictions;
use crate::offline::table::{Table, TableArguments};
use crate::profile::positive_rate;

#[derive(Args)]
pub struct Question {
    /// In place of a table: say what the topology would need at this rate
    #[arg(long, value_parser = positive_rate, conflicts_with = "table")]
    pub rate: Option<f64>,
    /// With --rate, the value of a param that the profile varied
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, requires = "rate")]
    set: Vec<(String, String)>,
}

fn check_params(model: &TopologyModel, scenario: &Scenario) -> Result<(), String> {
    scenario.params.iter().try_for_each(|(name, value)| {
        let fault = |fix| format!("{} is {}, and the model knows it as {fix}", quoted(name), quoted(value));
        model.check_param(name, value).map_err(fault)
    })
}

pub fn predict_table(
    model: &TopologyModel,
    target: Figure,
    table: &TableArguments,
    json: bool,
) -> Result<(), Exit> {
    let (params, operators) = model.varied();
    let mut required = vec!["rate".to_owned(), "threads".to_owned()];
    required.extend(params.iter().map(|name| format!("{PARAM}{name}")));
    required.extend(operators.iter().map(|id| format!("{PARALLELISM}{id}")));
    let required = Vec::from_iter(required.iter().map(String::as_str));
    let (table, usual) = (Table::read(table, &required)?, model.usual_scenario());
    let columns = Columns::new(&table, required.iter().copied(), "which is one of the model's inputs")?;
    let predict = |row: &SheetRow| {
        let scenario = columns.scenario(row, &usual)?;
        if let Some(name) = required.iter().find(|name| columns.text(row, name).is_none()) {
            return Err(format!("{} is empty", quoted(name)));
        }
        check_params(model, &scenario)?;
        Ok((model.predict(target, &scenario), None))
    };
    write_predictions(&table, predict, json)
}

pub fn answer(model: &TopologyModel, rate: f64, question: &Question, json: bool) -> Result<(), Exit> {
    let scenario =
        Scenario { rate, params: question.set.iter().cloned().collect(), ..model.usual_scenario() };
    let (varied, _) = model.varied();
    if let Some(name) = scenario.params.keys().find(|name| !varied.contains(name)) {
        let fix = suggest("the params that were varied are", name, &varied);
        return Err(Exit::Usage(format!("the model knows nothing of {}\n  {fix}", quoted(name))));
    }
    if let Some(name) = varied.iter().find(|name| !scenario.params.contains_key(*name)) {
        return Err(Exit::Usage(format!(
            "the answer depends on {}; pass `--set {name}=VALUE`",
            quoted(name)
        )));
    }
    check_params(model, &scenario).map_err(Exit::Usage)?;
    let need =
        model.need(&scenario).ok_or_else(|| Exit::Usage("the model cannot predict at that rate".into()))?;
    to_stdout(&if json { json!(need).to_string() } else { show(&need) });
    Ok(())
}

fn show(need: &Need) -> String {
    let Need { configuration, .. } = need;
    let verdict = match need.is_enough {
        true => "it needs",
        false => "no configuration within those measured is enough. The widest has",
    };
    let executors = configuration.parallelism.iter().map(|(id, executors)| format!("{id} {executors}"));
    let range = |it: Interval, show: fn(f64) -> String| {
        format!("{} ({} to {})", show(it.expected), show(it.low), show(it.high))
    };
    format!(
        "At {} {verdict}:\n  threads    {}\n  executors  {}\n  queues     {}\n  capacity   {}\n  cores      {}\n  \
         memory     {}\n  p99        {}{}",
        show_rate(need.rate),
        configuration.threads,
        Vec::from_iter(executors).join(", "),
        show_bytes(configuration.queue_bytes),
        show_rate(need.capacity),
        range(need.cores, |cores| format!("{cores:.2}")),
        range(need.memory_bytes, |bytes| show_bytes(bytes as u64)),
        range(need.latency_p99_ms, |ms| show_seconds(ms.max(0.0) / 1e3)),
        match need.beyond.join(", and ") {
            ranges if ranges.is_empty() => ranges,
            ranges => format!("\nThis is a guess beyond what was measured: {ranges}"),
        },
    )
}
