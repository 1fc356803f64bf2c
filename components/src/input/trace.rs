//! A recorded load: a table whose last column is the load, and whose first may be the time.

use std::path::Path;

use chrono::{DateTime, NaiveDate, NaiveDateTime};

use super::read_text;

const MAX_TRACE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceRow {
    pub line: usize,
    /// Unix seconds, if the first cell is a time as ISO 8601 writes it.
    pub time: Option<i64>,
    pub load: f64,
}

/// There is at least one row.
pub fn read_trace(path: &Path) -> Result<Vec<TraceRow>, String> {
    read_rows(&read_text(path, MAX_TRACE_BYTES).map_err(|error| error.to_string())?)
}

/// Rows above the first number are titles and headers.
fn read_rows(table: &str) -> Result<Vec<TraceRow>, String> {
    // The cells of the row above, which is a header until a load is found.
    let (mut found, mut width) = (Vec::new(), 0);
    let rows = (1..).zip(table.trim_start_matches('\u{feff}').lines());
    for (line, row) in rows.filter(|(_, row)| !row.trim_matches([',', ';', '\t', ' ']).is_empty()) {
        let separator = ['\t', ';'].into_iter().find(|separator| row.contains(*separator)).unwrap_or(',');
        let row = row.trim_end().trim_end_matches(separator);
        let cell = match row.strip_suffix('"') {
            Some(quoted) => quoted.rsplit('"').next(),
            None => row.rsplit(separator).next(),
        };
        let cell = cell.unwrap_or_default().trim();
        let plain = if separator == ';' { cell.replace(',', ".") } else { cell.to_owned() };
        let time = row.split(separator).next().and_then(|first| read_time(first.trim_matches(['"', ' '])));
        let cells = 1 + row.split('"').step_by(2).map(|bare| bare.matches(separator).count()).sum::<usize>();
        let above = std::mem::replace(&mut width, cells);
        let is_ragged = if found.is_empty() { above > 1 && cells > above } else { cells != above };
        match plain.parse::<f64>() {
            Ok(_) if is_ragged => {
                return Err(format!(
                    "line {line} has {cells} filled cells and the row above has {above}, so its load is unclear"
                ));
            }
            Ok(load) if (0.0..=1e12).contains(&load) => found.push(TraceRow { line, time, load }),
            Err(_) if found.is_empty() && time.is_none() && !cell.starts_with(char::is_numeric) => {}
            _ => return Err(format!("line {line} ends in `{cell}`, which is not a load")),
        }
    }
    if found.is_empty() { Err("it has no numbers".to_owned()) } else { Ok(found) }
}

fn read_time(cell: &str) -> Option<i64> {
    let spaced = cell.replacen('T', " ", 1);
    let local =
        ["%F %T%.f", "%F %R"].into_iter().find_map(|it| NaiveDateTime::parse_from_str(&spaced, it).ok());
    let local = local.or_else(|| NaiveDate::parse_from_str(cell, "%F").ok()?.and_hms_opt(0, 0, 0));
    let zoned = || Some(DateTime::parse_from_rfc3339(cell).ok()?.timestamp());
    local.map(|time| time.and_utc().timestamp()).or_else(zoned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_reads_the_same_however_it_was_saved() {
        for table in [
            "t,v\n1,10\n2,2.5\n",
            "\u{feff}Load\r\nt;v\r\n1;10\r\n;\r\n2;2,5\r\n",
            "\"1\",\"10\"\n\"2\",\"2.5\"",
        ] {
            assert_eq!(
                Vec::from_iter(read_rows(table).unwrap().iter().map(|it| it.load)),
                [10.0, 2.5],
                "{table}"
            );
        }
        assert_eq!(read_rows("v\n1\nn/a\n").unwrap_err(), "line 3 ends in `n/a`, which is not a load");
    }

    #[test]
    fn a_row_whose_load_is_unclear_is_named() {
        for table in
            ["t,v\n1,1,200\n", "1,5\n2,1,200\n", "1,7,5\n2,7,\n", "t,v\n2026-01-05,n/a\n2026-01-06,1"]
        {
            assert!(read_rows(table).unwrap_err().starts_with("line 2 "), "{table}");
        }
    }

    #[test]
    fn only_times_that_cannot_be_misread_are_read() {
        let same = ["1970-01-02", "1970-01-02 00:00", "1970-01-02T00:00:00.0", "1970-01-02T01:00:00+01:00"];
        assert_eq!(same.map(read_time), [Some(86_400); 4]);
        assert_eq!(["1/2/1970 0:00", "86400"].map(read_time), [None; 2]);
    }
}
