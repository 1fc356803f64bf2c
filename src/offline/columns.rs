//! Which of a table's columns are a model's inputs, and how a row becomes its features.

use orientstream_components::{Sheet, SheetRow, quoted};
use serde::{Deserialize, Serialize};

use super::table::{Content, MOST_CATEGORIES, NumberColumn, Table, category};
use crate::exit::Exit;

/// A text column counts once for each of its categories.
const MAX_FEATURES: usize = 200;
/// Headers of row numbers, as [`Sheet::essence`] spells them.
const ID_NAMES: [&str; 9] = ["", "id", "index", "row", "no", "no.", "nr", "key", "unnamed:0"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    /// `None` for a column of numbers.
    pub categories: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Unused {
    pub name: String,
    pub reason: &'static str,
}

/// The inputs among the columns that are not `taken`, and those of no use.
pub fn choose(table: &Table, taken: &[usize]) -> Result<(Vec<Input>, Vec<Unused>), Exit> {
    let (mut inputs, mut unused) = (Vec::new(), Vec::new());
    for column in (0..table.names.len()).filter(|column| !taken.contains(column)) {
        let (name, header, content) =
            (table.names[column].clone(), &table.sheet.header[column], &table.contents[column]);
        match categories_of(header, content, table.sound_rows) {
            Ok(categories) => inputs.push(Input { name, categories }),
            Err(_) if header.trim().is_empty() && content.missing == table.sound_rows => {}
            Err(reason) => unused.push(Unused { name, reason }),
        }
    }
    match inputs.iter().map(|input| input.categories.as_ref().map_or(1, Vec::len)).sum() {
        0 => {
            let reasons = unused.iter().map(|it| format!("\n  {}: {}", quoted(&it.name), it.reason));
            Err(table.refusal(format!("no column is left to predict from{}", String::from_iter(reasons))))
        }
        1..=MAX_FEATURES => Ok((inputs, unused)),
        count => Err(table.refusal(format!(
            "it has {count} inputs, counting each category, and the limit is {MAX_FEATURES}; drop some with --ignore"
        ))),
    }
}

fn categories_of(header: &str, content: &Content, rows: usize) -> Result<Option<Vec<String>>, &'static str> {
    let (present, different) = (rows - content.missing, content.categories.len());
    let is_varied = different > MOST_CATEGORIES || 2 * different > rows.max(8);
    let is_id_name = ID_NAMES.contains(&Sheet::essence(header).as_str())
        || ["_id", " id"].iter().any(|end| category(header).ends_with(end));
    // A few words among numbers are faults, but many are values, as in 1, 2, `unlimited`.
    let is_numeric =
        present > 0 && (10 * content.numbers >= 9 * present || is_varied && 2 * content.numbers > present);
    match () {
        () if present == 0 => Err("it is empty"),
        () if 2 * present < rows && (is_numeric || different > 3) => Err("it is mostly empty"),
        () if different == 1 => Err("it never changes"),
        () if is_id_name
            && is_varied
            && !(header.trim().is_empty() && different < rows.min(MOST_CATEGORIES)) =>
        {
            Err("it looks like an id")
        }
        () if is_numeric => Ok(None),
        () if is_varied => Err("it is text with too many different values"),
        () => Ok(Some(content.categories.iter().cloned().collect())),
    }
}

enum Source<'a> {
    Numbers(NumberColumn),
    Categories { column: usize, name: &'a str, known: &'a [String] },
}

/// Reads a model's inputs from one table's rows.
pub struct Encoder<'a>(Vec<Source<'a>>);

pub struct Encoded {
    /// One list, or with a category that the model has not seen, one for each that it has.
    pub alternatives: Vec<Vec<f64>>,
    pub unseen: Option<String>,
}

impl<'a> Encoder<'a> {
    pub fn new(table: &Table, inputs: &'a [Input]) -> Result<Self, Exit> {
        let sources = inputs.iter().map(|Input { name, categories }| {
            let column = table.find(name, "which is one of the model's inputs")?;
            Ok(match categories {
                Some(known) => Source::Categories { column, name, known },
                None => Source::Numbers(table.numbers(column)?),
            })
        });
        sources.collect::<Result<_, _>>().map(Self)
    }

    pub fn encode(&self, row: &SheetRow) -> Result<Encoded, String> {
        if let Some(fault) = &row.fault {
            return Err(fault.clone());
        }
        let (mut alternatives, mut unseen, mut needed) = (Vec::new(), None, 1);
        while alternatives.len() < needed {
            let mut features = Vec::new();
            for source in &self.0 {
                match source {
                    Source::Numbers(numbers) => features.push(numbers.read(row)?),
                    Source::Categories { column, name, known } => {
                        let cell = &row.cells[*column];
                        let chosen = known.binary_search(&category(cell)).unwrap_or_else(|_| {
                            unseen = Some(format!("{} was never {} in training", quoted(name), quoted(cell)));
                            needed = needed.max(known.len());
                            alternatives.len() % known.len()
                        });
                        features.extend((0..known.len()).map(|index| f64::from(index == chosen)));
                    }
                }
            }
            alternatives.push(features);
        }
        Ok(Encoded { alternatives, unseen })
    }
}
