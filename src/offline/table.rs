//! A table's columns: their names, and what their cells hold.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::path::PathBuf;

use clap::Args;
use icu_normalizer::ComposingNormalizerBorrowed;
use orientstream_components::{Sheet, SheetRow, quoted};
use orientstream_spec::manifest::suggest;
use serde::Serialize;

use super::numbers::{self, Evidence, Mark};
use crate::exit::Exit;

const MAX_BYTES: usize = 256 << 20;
const MAX_COLUMNS: usize = 1000;
pub const MOST_CATEGORIES: usize = 32;
/// How many rows a line of text names. JSON names this many times more.
const MOST_NAMED: usize = 10;
const MORE_IN_JSON: usize = 1000;

#[derive(Args)]
pub struct TableArguments {
    /// A CSV or TSV file with a header, or - for standard input
    pub table: Option<PathBuf>,
    /// Settles 1.234 and 1,234, where no other number in the table does
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<Mark>,
}

pub struct Table {
    pub title: String,
    pub sheet: Sheet,
    /// Each differs from the others, and none is blank.
    pub names: Vec<String>,
    pub contents: Vec<Content>,
    /// Those that are not blank and have no fault.
    pub sound_rows: usize,
    stated_mark: Option<Mark>,
}

#[derive(Clone, Default)]
pub struct Content {
    pub numbers: usize,
    pub missing: usize,
    /// Its different values, up to one more than [`MOST_CATEGORIES`].
    pub categories: BTreeSet<String>,
    evidence: Evidence,
}

/// A cell as a category. Letter case, width, how accents are encoded and a final full stop make no
/// difference.
pub fn category(cell: &str) -> String {
    ComposingNormalizerBorrowed::new_nfkc()
        .normalize(numbers::bare(cell).trim_end_matches('.'))
        .to_lowercase()
}

pub fn unique_names(header: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut taken = HashSet::new();
    let names = header.into_iter().enumerate().map(|(index, name)| {
        let name = match numbers::bare(name.as_ref()) {
            "" => format!("column {}", index + 1),
            name => name.to_owned(),
        };
        let copies = (1..).map(|copy| if copy == 1 { name.clone() } else { format!("{name} ({copy})") });
        copies.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default()
    });
    names.collect()
}

impl Table {
    /// `wanted` are names that the header is likely to have.
    pub fn read(arguments: &TableArguments, wanted: &[&str]) -> Result<Self, Exit> {
        let missing =
            || Exit::Usage("give a table, or - for standard input; `--help` shows the other ways".into());
        let path =
            Some(arguments.table.as_deref().ok_or_else(missing)?).filter(|path| path.as_os_str() != "-");
        let title = path.map_or("standard input".to_owned(), |path| path.display().to_string());
        let sheet = Sheet::read(path, wanted, MAX_BYTES)
            .map_err(|why| Exit::Usage(format!("cannot read {title}: {why}")))?;
        if sheet.header.len() > MAX_COLUMNS {
            let count = sheet.header.len();
            return Err(Exit::Usage(format!("{title} has {count} columns, and the limit is {MAX_COLUMNS}")));
        }
        let (mut contents, mut sound_rows) = (vec![Content::default(); sheet.header.len()], 0);
        for row in sheet.rows().filter(|row| row.fault.is_none() && !row.is_blank()) {
            sound_rows += 1;
            for (content, cell) in contents.iter_mut().zip(&row.cells) {
                content.missing += usize::from(numbers::is_missing(cell));
                content.numbers += usize::from(content.evidence.add(row.line, cell));
                if content.categories.len() <= MOST_CATEGORIES {
                    content.categories.insert(category(cell));
                }
            }
        }
        let names = unique_names(&sheet.header);
        Ok(Self { title, sheet, names, contents, sound_rows, stated_mark: arguments.decimal_mark })
    }

    pub fn refusal(&self, why: impl Display) -> Exit {
        Exit::Usage(format!("{}: {why}", self.title))
    }

    /// The column that is spelt most like `name`. `role` says who wants it.
    pub fn find(&self, name: &str, role: &str) -> Result<usize, Exit> {
        let spellings: [fn(&str) -> String; 3] = [|name| name.trim().to_owned(), category, Sheet::essence];
        for spell in spellings {
            let alike =
                Vec::from_iter((0..self.names.len()).filter(|it| spell(&self.names[*it]) == spell(name)));
            match alike[..] {
                [] => {}
                [column] => return Ok(column),
                [one, other, ..] => return Err(self.twins(one, other, name)),
            }
        }
        let known = self.names.iter().map(|name| quoted(name).trim_matches('`').to_owned());
        let fix = suggest(&format!("the header on line {} has", self.sheet.header_line), name, known);
        Err(self.refusal(format!("there is no column {}, {role}\n  {fix}", quoted(name))))
    }

    pub fn twins(&self, one: usize, other: usize, name: &str) -> Exit {
        self.refusal(format!(
            "columns {} and {} could both be {}; rename one",
            one + 1,
            other + 1,
            quoted(name)
        ))
    }

    /// The decimal mark that most of the table's numbers have, if it was stated or they show one.
    pub fn mark(&self) -> Option<Mark> {
        let total = |count: fn(&Evidence) -> usize| self.contents.iter().map(|it| count(&it.evidence)).sum();
        let whole =
            Evidence { points: total(|it| it.points), commas: total(|it| it.commas), ambiguous: None };
        self.stated_mark.or(whole.mark())
    }

    pub fn numbers(&self, column: usize) -> Result<NumberColumn, Exit> {
        let evidence = &self.contents[column].evidence;
        let mark = match (self.stated_mark.or(evidence.mark()).or(self.mark()), &evidence.ambiguous) {
            (Some(mark), _) => mark,
            // Semicolons between cells hint at decimal commas.
            (None, Some((line, cell))) if cell.contains(',') || self.sheet.delimiter() == b';' => {
                return Err(self.refusal(format!(
                    "line {line}: {} in column {} could have a decimal mark or grouped thousands\n  \
                     pass `--decimal-mark point` or `--decimal-mark comma`",
                    quoted(cell),
                    quoted(&self.names[column])
                )));
            }
            (None, _) => Mark::Point,
        };
        Ok(NumberColumn { column, name: quoted(&self.names[column]), mark })
    }
}

pub struct NumberColumn {
    column: usize,
    name: String,
    mark: Mark,
}

impl NumberColumn {
    pub fn read(&self, row: &SheetRow) -> Result<f64, String> {
        let cell = &row.cells[self.column];
        numbers::read_either(cell, self.mark).ok_or_else(|| match numbers::bare(cell) {
            "" => format!("{} is empty", self.name),
            cell => format!("{} is {}, which is not a usable number", self.name, quoted(cell)),
        })
    }
}

/// Rows to tell the user of: all are counted, and the first are named.
#[derive(Default, Serialize)]
pub struct Remarks {
    pub count: usize,
    rows: Vec<Remark>,
}

#[derive(Serialize)]
struct Remark {
    line: u64,
    reason: String,
}

impl Remarks {
    pub fn add(&mut self, line: u64, reason: String) {
        self.count += 1;
        if self.rows.len() < MOST_NAMED * MORE_IN_JSON {
            self.rows.push(Remark { line, reason });
        }
    }

    /// Lines of text, each starting with a newline, or nothing if there are no rows.
    pub fn show(&self, what: &str) -> String {
        if self.count == 0 {
            return String::new();
        }
        let named =
            self.rows.iter().take(MOST_NAMED).map(|it| format!("\n  line {}: {}", it.line, it.reason));
        let rest = (self.count > MOST_NAMED)
            .then(|| format!("\n  and {} more; see --json", self.count - MOST_NAMED));
        let rows = if self.count == 1 { "row" } else { "rows" };
        format!("\n{what}: {} {rows}{}", self.count, String::from_iter(named.chain(rest)))
    }
}
