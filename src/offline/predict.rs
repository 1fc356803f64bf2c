//! `predict`: a table again, with each row's prediction and its 90% interval.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use clap::Args;
use orientstream_components::SheetRow;
use orientstream_predictor::{Interval, Model};
use serde_json::{Map, Value, json};

use super::columns::{Encoded, Encoder};
use super::model_file::{ModelFile, TableModel};
use super::numbers::{Mark, rounded};
use super::own::{self, Question, StoreArguments};
use super::table::{Remarks, Table, TableArguments, unique_names};
use crate::exit::Exit;
use crate::log::to_stderr;

const ADDED: [&str; 3] = ["predicted", "low", "high"];
const DIGITS: usize = 7;

#[derive(Args)]
pub struct PredictArguments {
    /// A file that `train` wrote
    #[arg(required_unless_present = "store", conflicts_with = "store")]
    model: Option<PathBuf>,
    #[command(flatten)]
    table: TableArguments,
    #[command(flatten)]
    store: StoreArguments,
    #[command(flatten)]
    question: Question,
}

pub fn predict(
    PredictArguments { model, table, store, question }: &PredictArguments,
    json: bool,
) -> Result<(), Exit> {
    let refuse = |why: &str| Err(Exit::Usage(why.into()));
    match (model.as_deref().map(ModelFile::read).transpose()?, question.rate) {
        (None, Some(rate)) => own::answer(&store.open()?.current_model()?, rate, question, json),
        (None, None) => refuse("with `--store`, ask about a `--rate`"),
        (Some(ModelFile::Topology(_, model)), Some(rate)) => own::answer(&model, rate, question, json),
        (Some(ModelFile::Topology(target, model)), None) => own::predict_table(&model, target, table, json),
        (Some(ModelFile::Table(_)), Some(_)) => {
            refuse("`--rate` needs a model of a topology's samples; give this one a table")
        }
        (Some(ModelFile::Table(TableModel { inputs, model, .. })), None) => {
            let table = Table::read(table, &Vec::from_iter(inputs.iter().map(|it| it.name.as_str())))?;
            let encoder = Encoder::new(&table, &inputs)?;
            let predict = |row: &SheetRow| {
                let Encoded { alternatives, unseen } = encoder.encode(row)?;
                Ok((spanning(&model, &alternatives), unseen))
            };
            write_predictions(&table, predict, json)
        }
    }
}

/// `predict` gives a row's prediction and any category in it that is new, or says why there is none.
pub fn write_predictions(
    table: &Table,
    predict: impl Fn(&SheetRow) -> Result<(Option<Interval>, Option<String>), String>,
    json: bool,
) -> Result<(), Exit> {
    let (mut unpredicted, mut unseen, mut predicted_rows) = (Remarks::default(), Remarks::default(), 0);
    let rows = table.sheet.rows().map(|row| {
        let predicted = match predict(&row) {
            _ if row.is_blank() => None,
            Ok((predicted, reason)) => {
                reason.into_iter().for_each(|reason| unseen.add(row.line, reason));
                predicted_rows += 1;
                predicted
            }
            Err(reason) => {
                unpredicted.add(row.line, reason);
                None
            }
        };
        (row, predicted.map(|it| [it.expected, it.low, it.high]))
    });
    let mut out = BufWriter::new(io::stdout().lock());
    let written = if json { write_json(table, rows, &mut out) } else { write_csv(table, rows, &mut out) };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
        written => written.map_err(|error| Exit::Failed(format!("cannot write the predictions: {error}")))?,
    }
    if unpredicted.count + unseen.count > 0 {
        let text = unpredicted.show("Kept with no prediction")
            + &unseen.show("Predicted as the mean over known categories");
        let event = json!({"event": "warning", "unpredicted": unpredicted, "unseen_categories": unseen});
        to_stderr(&if json { event.to_string() } else { text.trim_start().to_owned() });
    }
    if predicted_rows == 0 && unpredicted.count > 0 {
        return Err(table.refusal("no row could be predicted"));
    }
    Ok(())
}

/// The mean prediction, in an interval that holds each one's.
fn spanning(model: &Model, alternatives: &[Vec<f64>]) -> Option<Interval> {
    let intervals = alternatives.iter().filter_map(|features| model.predict(features, None));
    let total = intervals.reduce(|a, b| Interval {
        low: a.low.min(b.low),
        expected: a.expected + b.expected,
        high: a.high.max(b.high),
    })?;
    Some(Interval { expected: total.expected / alternatives.len() as f64, ..total })
}

type Predicted = (SheetRow, Option<[f64; 3]>);

/// The table's own columns keep their names, if it has any of [`ADDED`] already.
fn added_names(table: &Table) -> Vec<String> {
    unique_names(table.names.iter().map(String::as_str).chain(ADDED)).split_off(table.names.len())
}

fn write_json(table: &Table, rows: impl Iterator<Item = Predicted>, out: &mut impl Write) -> io::Result<()> {
    for (SheetRow { line, cells, .. }, predicted) in rows {
        let extra = (table.names.len()..cells.len()).map(|index| format!("column {}", index + 1));
        let names = table.names.iter().cloned().chain(extra);
        let cells: Map<String, Value> = names.zip(cells.into_iter().map(Value::String)).collect();
        let [predicted, low, high] = predicted.map_or([None; 3], |values| values.map(Some));
        writeln!(
            out,
            "{}",
            json!({"line": line, "cells": cells, "predicted": predicted, "low": low, "high": high})
        )?;
    }
    Ok(())
}

/// In the table's own delimiter and decimal mark, so that whatever saved it can open the result.
fn write_csv(table: &Table, rows: impl Iterator<Item = Predicted>, out: &mut impl Write) -> io::Result<()> {
    let delimiter = char::from(table.sheet.delimiter());
    let is_ascii = |cells: &[String]| cells.iter().all(|cell| cell.is_ascii());
    // Without the mark, a spreadsheet takes UTF-8 for its local code page.
    if !(table.sheet.is_plain_utf8
        || is_ascii(&table.sheet.header) && table.sheet.rows().all(|it| is_ascii(&it.cells)))
    {
        write!(out, "\u{feff}")?;
    }
    let mut write_row = |mut cells: Vec<String>, added: Vec<String>| {
        // Cells past the header's go last, so that the added ones stay under their names.
        let extra = cells.split_off(table.names.len());
        let extra = if extra.iter().all(|cell| cell.trim().is_empty()) { Vec::new() } else { extra };
        let cells = cells.into_iter().chain(added).chain(extra).map(|cell| {
            let needs_quotes = cell.contains([delimiter, '"', '\r', '\n']);
            if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell }
        });
        writeln!(out, "{}", Vec::from_iter(cells).join(&delimiter.to_string()))
    };
    write_row(table.sheet.header.clone(), added_names(table))?;
    let has_comma = table.mark().map_or(delimiter == ';', |mark| mark == Mark::Comma);
    let spell = |value| rounded(value, DIGITS).replace('.', if has_comma { "," } else { "." });
    for (row, predicted) in rows {
        write_row(row.cells, predicted.map(|values| values.map(spell)).unwrap_or_default().to_vec())?;
    }
    Ok(())
}
