//! Rows of a table straight into columns. Cells that nothing reads are not looked at.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;

use super::cells::{Cells, Splitter};
use super::column::Column;
use super::{Layout, plt};
use crate::shape::placeholder;

/// Gathers one block's rows.
pub struct CsvReader {
    fields: Fields,
    /// `None` for a field that is not wanted.
    columns: Vec<Option<Column>>,
    layout: Arc<Layout>,
    splitter: Splitter,
    scratch: Vec<u8>,
    rows: usize,
}

impl CsvReader {
    pub fn new(fields: &Fields, wanted: &[bool], rows: usize, layout: Arc<Layout>) -> Self {
        let columns = fields.iter().zip(wanted);
        Self {
            fields: fields.clone(),
            columns: columns.map(|(it, wanted)| wanted.then(|| Column::new(it.data_type(), rows))).collect(),
            splitter: Splitter::new(layout.delimiter, layout.quotes),
            layout,
            scratch: Vec::new(),
            rows: 0,
        }
    }

    /// The rows that follow come from another file.
    pub fn set_layout(&mut self, layout: Arc<Layout>) {
        if layout.delimiter != self.splitter.delimiter {
            self.splitter = Splitter::new(layout.delimiter, layout.quotes);
        }
        self.layout = layout;
    }

    /// Adds a row, or says why `record` is bad and adds nothing.
    pub fn push(&mut self, record: &[u8]) -> Result<(), String> {
        let pushed = self.push_cells(record.strip_suffix(b"\n").map_or(record, <[u8]>::trim_ascii_end));
        match pushed {
            Ok(()) => self.rows += 1,
            Err(_) => self.columns.iter_mut().flatten().for_each(|column| column.truncate(self.rows)),
        }
        pushed
    }

    fn push_cells(&mut self, row: &[u8]) -> Result<(), String> {
        let (layout, cells) = (&*self.layout, self.splitter.split(row)?);
        if cells.count() != layout.width {
            check_width(&cells, layout)?;
        }
        for (field, column) in self.columns.iter_mut().enumerate() {
            let Some(column) = column else { continue };
            let cell = match (layout.cells[field], &layout.track) {
                (None, _) => Ok(&[][..]),
                (Some(cell), None) => Ok(cells.get(cell)),
                (Some(value), Some(vehicle)) => plt::value(value, vehicle, &cells, &mut self.scratch),
            };
            cell.and_then(|cell| push_cell(column, cell, layout))
                .map_err(|why| format!("field `{}`: {why}", self.fields[field].name()))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<ArrayRef> {
        self.columns.into_iter().map(|it| it.map_or_else(|| placeholder(self.rows), Column::finish)).collect()
    }
}

/// A row of another width may have its values under the wrong names, unless it only ends in empty cells.
fn check_width(cells: &Cells, layout: &Layout) -> Result<(), String> {
    let (count, width) = (cells.count(), layout.width);
    if count > width && cells.iter().skip(width).all(|cell| cell.trim_ascii().is_empty()) {
        return Ok(());
    }
    let other = match () {
        () if layout.track.is_some() => "a point",
        () if layout.header.is_empty() => "`fields`",
        () => "the header",
    };
    let (plural, hint) = match count {
        1 => ("", "; check `delimiter`"),
        _ if count > width => ("s", "; a value that holds the delimiter needs quotes"),
        _ => ("s", ""),
    };
    Err(format!("the row has {count} cell{plural} and {other} has {width}{hint}"))
}

#[inline]
fn push_cell(column: &mut Column, cell: &[u8], layout: &Layout) -> Result<(), String> {
    let Ok(mut text) = std::str::from_utf8(cell) else {
        return Err("it is not UTF-8; save the file as UTF-8, or set `encoding: windows-1252`".to_owned());
    };
    if layout.trim {
        text = text.trim();
        // Quotes that follow a space were not taken for quotes.
        if layout.quotes && cell.starts_with(b" ") {
            text = text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text);
        }
    }
    if text.is_empty() || layout.nulls.iter().any(|null| null == text.trim()) {
        column.push_null();
        return Ok(());
    }
    column.push_any(text, &layout.notation)
}
