//! The examples that a table holds, and an account of what was left out.

use clap::{Args, ValueEnum};
use orientstream_components::quoted;
use orientstream_predictor::{Example, Method, Model, Options, Verdict};
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::columns::{self, Encoder, Input, Unused};
use super::numbers::rounded;
use super::own::{Samples, Since, StoreArguments, is_ours};
use super::table::{Remarks, Table, TableArguments, category};
use crate::exit::Exit;

/// A larger table is sampled, since more rows would cost much time and gain little.
const MOST_ROWS: usize = 5000;

#[derive(Args)]
pub struct DatasetArguments {
    #[command(flatten)]
    pub table: TableArguments,
    #[command(flatten)]
    pub store: StoreArguments,
    #[command(flatten)]
    since: Since,
    /// The column to predict. For a topology's samples it is `cores` by default.
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// A column that is no input, such as another measurement
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// A column that names groups of like rows, such as runs, to be held out whole. It is no input.
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// The same table and seed give the same result
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MethodName {
    /// Gaussian processes and forests
    Blend,
    /// The OrientStream paper's four learners and EDKR
    Paper,
}

impl MethodName {
    pub fn name(self) -> &'static str {
        if self == Self::Blend { "blend" } else { "paper" }
    }

    pub fn options(self, seed: u64) -> Options {
        let method = if self == Self::Blend { Method::Blend } else { Method::Paper };
        Options { method, seed, window: MOST_ROWS, ..Options::default() }
    }
}

pub struct Dataset {
    /// In random order, since a table is often sorted and the paper's learners depend on the order.
    pub examples: Vec<Example>,
    lines: Vec<u64>,
    pub inputs: Vec<Input>,
    pub account: Account,
}

#[derive(Serialize)]
pub struct Account {
    pub target: String,
    inputs: Vec<String>,
    unused_columns: Vec<Unused>,
    header_line: u64,
    #[serde(skip)]
    has_title: bool,
    usable_rows: usize,
    rows_used: usize,
    left_out: Remarks,
}

pub enum Source {
    Table(Dataset),
    Topology(Box<Samples>),
}

impl Source {
    pub fn read(arguments: &DatasetArguments, least_rows: usize) -> Result<Self, Exit> {
        let DatasetArguments { table, store, since, target, ignore, group, .. } = arguments;
        let samples = match (&store.store, &table.table) {
            (Some(_), Some(_)) => return Err(Exit::Usage("give a table or `--store`, and not both".into())),
            (Some(_), None) => Samples::of_store(store.open()?, since, target.as_deref())?,
            (None, _) => {
                let named = target.iter().chain(ignore).chain(group).map(String::as_str);
                let table =
                    Table::read(table, &Vec::from_iter(named.chain(target.is_none().then_some("origin"))))?;
                if !is_ours(&table) {
                    return Dataset::of(table, arguments, least_rows).map(Self::Table);
                }
                Samples::of_table(&table, target.as_deref())?
            }
        };
        if !ignore.is_empty() || group.is_some() {
            let why = "a topology's samples need no `--ignore` or `--group`: no measurement is an input, and \
                       configurations are held out whole";
            return Err(Exit::Usage(why.into()));
        }
        Ok(Self::Topology(Box::new(samples.at_least(least_rows)?)))
    }
}

impl Dataset {
    fn of(table: Table, arguments: &DatasetArguments, least_rows: usize) -> Result<Self, Exit> {
        let unnamed = || table.refusal("say which column to predict with `--target`");
        let target = find_target(&table, arguments.target.as_ref().ok_or_else(unnamed)?)?;
        let group =
            arguments.group.as_ref().map(|name| table.find(name, "which --group names")).transpose()?;
        let ignored = arguments.ignore.iter().map(|name| table.find(name, "which --ignore names"));
        let mut taken = ignored.collect::<Result<Vec<_>, _>>()?;
        taken.extend(group);
        if taken.contains(&target) {
            return Err(table.refusal("the target cannot also be given to --ignore or --group"));
        }
        taken.push(target);
        // With very few rows every column looks constant, which is not the fault to report.
        let is_enough = table.sound_rows >= least_rows;
        let (inputs, unused_columns) =
            if is_enough { columns::choose(&table, &taken)? } else { Default::default() };

        let (encoder, targets) = (Encoder::new(&table, &inputs)?, table.numbers(target)?);
        let mut random = ChaCha8Rng::seed_from_u64(arguments.seed);
        let (mut kept, mut usable_rows, mut left_out) = (Vec::new(), 0, Remarks::default());
        for row in table.sheet.rows().filter(|row| !row.is_blank()) {
            let example = encoder.encode(&row).and_then(|mut encoded| {
                let group = group.map(|column| xxh3_64(category(&row.cells[column]).as_bytes()));
                Ok(Example {
                    group,
                    ..Example::new(encoded.alternatives.swap_remove(0), targets.read(&row)?)
                })
            });
            usable_rows += usize::from(example.is_ok());
            match example {
                Err(reason) => left_out.add(row.line, reason),
                Ok(example) if kept.len() < MOST_ROWS => kept.push((example, row.line)),
                Ok(example) => {
                    if let Some(place) = kept.get_mut(random.random_range(0..usable_rows as u64) as usize) {
                        *place = (example, row.line);
                    }
                }
            }
        }
        if usable_rows < least_rows {
            let why =
                format!("too few rows: {usable_rows} can be used, and at least {least_rows} are needed");
            return Err(table.refusal(why + &left_out.show("Left out")));
        }
        kept.shuffle(&mut random);
        let account = Account {
            target: table.names[target].clone(),
            inputs: inputs.iter().map(|input| input.name.clone()).collect(),
            unused_columns,
            header_line: table.sheet.header_line,
            has_title: table.sheet.has_title,
            usable_rows,
            rows_used: kept.len(),
            left_out,
        };
        let (examples, lines) = kept.into_iter().unzip();
        Ok(Self { examples, lines, inputs, account })
    }

    /// A model of all examples, and the outliers that it was fitted without.
    pub fn fit(&self, options: Options) -> (Model, Remarks) {
        let (model, verdicts) = Model::fit(options, &self.examples);
        let mut rows = Vec::from_iter((0..verdicts.len()).filter(|row| verdicts[*row] == Verdict::Outlier));
        rows.sort_by_key(|row| self.lines[*row]);
        let mut outliers = Remarks::default();
        for row in rows {
            let Example { features, target, .. } = &self.examples[row];
            let expected = model.predict(features, None).map_or(f64::NAN, |it| it.expected);
            let reason = format!("{} where {} was expected", rounded(*target, 6), rounded(expected, 3));
            outliers.add(self.lines[row], reason);
        }
        (model, outliers)
    }
}

fn find_target(table: &Table, name: &str) -> Result<usize, Exit> {
    let target = table.find(name, "which --target names")?;
    let header = |column: usize| table.sheet.header[column].trim();
    if let Some(twin) =
        (target + 1..table.names.len()).find(|it| header(*it) == header(target) && !header(*it).is_empty())
    {
        return Err(table.twins(target, twin, name));
    }
    if table.sound_rows > 0 && table.contents[target].numbers == 0 {
        let first = table.contents[target].categories.last().map(|cell| quoted(cell)).unwrap_or_default();
        return Err(table.refusal(format!("the target {} must hold numbers, but has {first}", quoted(name))));
    }
    Ok(target)
}

impl Account {
    pub fn show(&self) -> String {
        let inputs = Vec::from_iter(self.inputs.iter().map(|name| quoted(name))).join(", ");
        let mut text = format!("Target: {}\nInputs: {inputs}", quoted(&self.target));
        for Unused { name, reason } in &self.unused_columns {
            text += &format!("\nNot used: {}, as {reason}", quoted(name));
        }
        if self.has_title {
            text +=
                &format!("\nThe header is on line {}, and what stands above it is skipped", self.header_line);
        }
        text += &format!("\nRows: {}", self.rows_used);
        if self.rows_used < self.usable_rows {
            text += &format!(", drawn at random from {}", self.usable_rows);
        }
        text + &self.left_out.show("Left out")
    }
}
