//! Trials as a table. What is written reads back exactly, and no cell is a formula to a spreadsheet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use orientstream_components::{Sheet, SheetRow, quoted};
use orientstream_predictor::{Scenario, Trial};
use orientstream_sidecar::StoredTrial;
use orientstream_spec::{Configuration, Machine};

use crate::exit::Exit;
use crate::offline::numbers::is_missing;
use crate::offline::table::{NumberColumn, Remarks, Table};

/// The columns that every table has. Another format would have other columns.
const FIXED: [&str; 14] = [
    "recorded_at",
    "origin",
    "rate",
    "workers",
    "threads",
    "queue_bytes",
    "machine_cores",
    "machine_memory_bytes",
    "cores",
    "memory_bytes",
    "latency_p99_ms",
    "throughput",
    "meets_latency",
    "meets_throughput",
];
pub const PARAM: &str = "param:";
pub const PARALLELISM: &str = "parallelism:";
const BUSY: &str = "busy:";
const WAITING: &str = "waiting:";
/// Clocks and time zones differ by less.
const DAY_SECONDS: f64 = 86_400.0;
const LARGEST_NUMBER: f64 = 1e18;

pub fn is_ours(table: &Table) -> bool {
    let has = |name: &str| table.names.iter().any(|it| Sheet::essence(it) == Sheet::essence(name));
    ["origin", "queue_bytes", "machine_cores", "meets_throughput"].into_iter().all(has)
}

/// A spreadsheet keeps what follows an apostrophe as text.
fn guarded(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.trim() == text
        && !text.contains(',')
        && !is_missing(text);
    if is_plain { text.to_owned() } else { format!("'{text}") }
}

pub fn write(rows: &[StoredTrial]) -> String {
    let cells = Vec::from_iter(rows.iter().map(|StoredTrial { recorded_at, trial, .. }| {
        let Scenario { origin, rate, params, configuration, machine } = &trial.scenario;
        let fixed: [&dyn ToString; 14] = [
            recorded_at,
            &guarded(origin),
            rate,
            &configuration.workers,
            &configuration.threads,
            &configuration.queue_bytes,
            &machine.cores,
            &machine.memory_bytes,
            &trial.cores,
            &trial.memory_bytes,
            &trial.latency_p99_ms,
            &trial.throughput,
            &trial.meets_latency,
            &trial.meets_throughput,
        ];
        let mut cells =
            BTreeMap::from_iter(FIXED.map(str::to_owned).into_iter().zip(fixed.map(|it| it.to_string())));
        cells.extend(params.iter().map(|(name, value)| (format!("{PARAM}{name}"), guarded(value))));
        cells.extend(
            configuration.parallelism.iter().map(|(id, it)| (format!("{PARALLELISM}{id}"), it.to_string())),
        );
        for (prefix, work) in [(BUSY, &trial.busy), (WAITING, &trial.waiting)] {
            cells.extend(work.iter().map(|(id, seconds)| (format!("{prefix}{id}"), seconds.to_string())));
        }
        cells
    }));
    let names = BTreeSet::from_iter(cells.iter().flat_map(|row| row.keys().map(String::as_str)));
    let family = |prefix: &'static str| names.iter().copied().filter(move |name| name.starts_with(prefix));
    let (known, measured) = FIXED.split_at(8);
    let header = known.iter().copied().chain(family(PARAM)).chain(family(PARALLELISM));
    let header =
        Vec::from_iter(header.chain(measured.iter().copied()).chain(family(BUSY)).chain(family(WAITING)));
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let escaped = cells.map(|cell| match cell.contains([',', ';', '\t', '"', '\r', '\n']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.to_owned(),
        });
        Vec::from_iter(escaped).join(",") + "\n"
    };
    let mut text = line(&mut header.iter().copied());
    text.extend(
        cells.iter().map(|row| line(&mut header.iter().map(|it| row.get(*it).map_or("", String::as_str)))),
    );
    // Without the mark, a spreadsheet takes UTF-8 for its local code page.
    if text.is_ascii() { text } else { format!("\u{feff}{text}") }
}

/// Finds our columns in a table, by our names for them.
pub struct Columns(BTreeMap<String, (usize, Option<NumberColumn>)>);

impl Columns {
    pub fn new<'a>(
        table: &Table,
        required: impl IntoIterator<Item = &'a str>,
        role: &str,
    ) -> Result<Self, Exit> {
        let mut found = BTreeMap::new();
        for name in required {
            found.insert(name.to_owned(), table.find(name, role)?);
        }
        for (column, name) in table.names.iter().enumerate() {
            let family = [PARAM, PARALLELISM, BUSY, WAITING].into_iter().find_map(|prefix| {
                let (start, rest) = name.split_at_checked(prefix.len())?;
                start.eq_ignore_ascii_case(prefix).then(|| format!("{prefix}{rest}"))
            });
            let fixed = FIXED.into_iter().find(|it| Sheet::essence(it) == Sheet::essence(name));
            if let Some(name) =
                family.or(fixed.map(str::to_owned)).filter(|_| found.values().all(|it| *it != column))
            {
                found.entry(name).or_insert(column);
            }
        }
        let typed = found.into_iter().map(|(name, column)| {
            let numbers = match name.starts_with("meets_") || name == "origin" {
                true => None,
                false if name.starts_with(PARAM) => table.numbers(column).ok(),
                false => Some(table.numbers(column)?),
            };
            Ok((name, (column, numbers)))
        });
        typed.collect::<Result<_, Exit>>().map(Self)
    }

    pub fn text<'a>(&self, row: &'a SheetRow, name: &str) -> Option<&'a str> {
        let cell = row.cells[self.0.get(name)?.0].as_str();
        cell.strip_prefix('\'').or(Some(cell.trim()).filter(|it| !it.is_empty()))
    }

    /// `None` if the table has no such column.
    fn number(&self, row: &SheetRow, name: &str) -> Result<Option<f64>, String> {
        let Some((_, Some(numbers))) = self.0.get(name) else { return Ok(None) };
        match numbers.read(row)? {
            value @ 0.0..=LARGEST_NUMBER => Ok(Some(value)),
            value => Err(format!("{} cannot be {value}", quoted(name))),
        }
    }

    fn count<T: TryFrom<u64>>(&self, row: &SheetRow, name: &str, otherwise: T) -> Result<T, String> {
        let Some(value) = self.number(row, name)? else { return Ok(otherwise) };
        let whole = T::try_from(value as u64).ok().filter(|_| value >= 1.0 && value.fract() == 0.0);
        whole.ok_or_else(|| format!("{} is {value}, and must be a whole number from 1", quoted(name)))
    }

    /// Each of its columns that has a value: the name, and the name without `prefix`.
    fn family<'a>(&'a self, row: &'a SheetRow, prefix: &'a str) -> impl Iterator<Item = (&'a str, String)> {
        let filled = self.0.keys().filter(|name| self.text(row, name).is_some());
        filled.filter_map(move |name| Some((name.as_str(), name.strip_prefix(prefix)?.to_owned())))
    }

    /// Text after an apostrophe is as it was given. Any other may be a spreadsheet's spelling of a number.
    fn param(&self, row: &SheetRow, name: &str) -> Result<String, String> {
        let (text, (column, numbers)) = (self.text(row, name).unwrap_or_default(), &self.0[name]);
        match numbers.as_ref().filter(|_| text.contains(',')).map(|numbers| numbers.read(row)) {
            _ if row.cells[*column].starts_with('\'') => Ok(text.to_owned()),
            _ if is_missing(text) => Err(format!("{} is {}, which is no value", quoted(name), quoted(text))),
            Some(Ok(number)) => Ok(number.to_string()),
            _ => Ok(text.to_owned()),
        }
    }

    /// What the row has no column for is as in `usual`.
    pub fn scenario(&self, row: &SheetRow, usual: &Scenario) -> Result<Scenario, String> {
        if let Some(fault) = &row.fault {
            return Err(fault.clone());
        }
        let mut parallelism = usual.configuration.parallelism.clone();
        for (name, id) in self.family(row, PARALLELISM) {
            parallelism.insert(id, self.count::<u16>(row, name, 1)?.into());
        }
        let param = |(name, param)| Ok((param, self.param(row, name)?));
        Ok(Scenario {
            origin: self.text(row, "origin").unwrap_or(&usual.origin).to_owned(),
            rate: self.number(row, "rate")?.unwrap_or(usual.rate),
            params: self.family(row, PARAM).map(param).collect::<Result<_, String>>()?,
            configuration: Configuration {
                workers: self.count(row, "workers", usual.configuration.workers)?,
                threads: self.count(row, "threads", usual.configuration.threads)?,
                parallelism,
                queue_bytes: self.count(row, "queue_bytes", usual.configuration.queue_bytes)?,
            },
            machine: Machine {
                cores: self.count(row, "machine_cores", usual.machine.cores)?,
                memory_bytes: self.count(row, "machine_memory_bytes", usual.machine.memory_bytes)?,
            },
        })
    }

    fn trial(&self, row: &SheetRow, usual: &Scenario) -> Result<StoredTrial, String> {
        let scenario = self.scenario(row, usual)?;
        let number = |name: &str| self.number(row, name).map(Option::unwrap_or_default);
        let flag = |name: &str| match self.text(row, name).unwrap_or_default().to_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            other => Err(format!("`{name}` is {}, and must be true or false", quoted(other))),
        };
        let work = |prefix: &'static str| -> Result<_, String> {
            self.family(row, prefix).map(|(name, id)| Ok((id, number(name)?))).collect()
        };
        let trial = Trial {
            scenario,
            cores: number("cores")?,
            memory_bytes: number("memory_bytes")?,
            latency_p99_ms: number("latency_p99_ms")?,
            throughput: number("throughput")?,
            meets_latency: flag("meets_latency")?,
            meets_throughput: flag("meets_throughput")?,
            busy: work(BUSY)?,
            waiting: work(WAITING)?,
        };
        match number("recorded_at")? {
            time if time
                > SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() + DAY_SECONDS =>
            {
                Err(format!("`recorded_at` is {time}, which as Unix seconds is in the future"))
            }
            time => Ok(StoredTrial { id: row.line as i64, recorded_at: time as i64, trial }),
        }
    }
}

/// The usable rows, and those left out.
pub fn read(table: &Table) -> Result<(Vec<StoredTrial>, Remarks), Exit> {
    let columns = Columns::new(table, FIXED, "which every table of a topology's samples has")?;
    let blank = Scenario {
        origin: Scenario::LIVE.into(),
        rate: 0.0,
        params: BTreeMap::new(),
        configuration: Configuration { workers: 1, threads: 1, parallelism: BTreeMap::new(), queue_bytes: 1 },
        machine: Machine { cores: 1, memory_bytes: 1 },
    };
    let (mut rows, mut left_out) = (Vec::new(), Remarks::default());
    for row in table.sheet.rows().filter(|row| !row.is_blank()) {
        match columns.trial(&row, &blank) {
            Ok(trial) => rows.push(trial),
            Err(reason) => left_out.add(row.line, reason),
        }
    }
    Ok((rows, left_out))
}
