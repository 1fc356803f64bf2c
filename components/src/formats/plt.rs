//! GeoLife's tracks: six lines of header, then latitude, longitude, 0, altitude in feet, days, date, time.

use std::io::Write;

use arrow::datatypes::DataType;

use super::cells::Cells;
use super::scalars::float;
use super::{Decoding, Layout, Notation};
use crate::shape::find_name;
use crate::types::TIMESTAMP;

pub const HEADER_LINES: usize = 6;
const CELLS: usize = 7;
const NO_ALTITUDE: f64 = -777.0;
const METRES_PER_FOOT: f64 = 0.3048;

pub const FIELDS: [(&str, DataType); 5] = [
    ("vehicle", DataType::Utf8View),
    ("latitude", DataType::Float64),
    ("longitude", DataType::Float64),
    ("altitude", DataType::Float64),
    ("time", TIMESTAMP),
];

/// Its `cells` are positions in [`FIELDS`].
pub fn layout(decoding: &Decoding, track: &str, text: &[u8]) -> Result<Layout, String> {
    let is_point = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        line.split(',').count() == CELLS && line.split(',').take(5).all(|cell| float(cell).is_ok())
    };
    if let Some(line) = text.split(|byte| *byte == b'\n').take(HEADER_LINES).position(is_point) {
        return Err(format!(
            "line {} is a point, where a track has six lines of header; read it as `csv` with `header: false`",
            line + 1
        ));
    }
    let cell = |(name, _): &(String, DataType)| find_name(FIELDS.iter().map(|field| field.0), name);
    Ok(Layout {
        cells: decoding.fields.iter().map(cell).collect(),
        width: CELLS,
        track: Some(track.to_owned()),
        notation: Notation::default(),
        ..Layout::positional(decoding, Some(b','))
    })
}

/// The text of one of [`FIELDS`].
pub fn value<'a>(
    field: usize,
    vehicle: &'a str,
    cells: &Cells<'a>,
    scratch: &'a mut Vec<u8>,
) -> Result<&'a [u8], String> {
    scratch.clear();
    match field {
        0 => return Ok(vehicle.as_bytes()),
        1 | 2 => return Ok(cells.get(field - 1)),
        3 => {
            let feet = float(&String::from_utf8_lossy(cells.get(3)))?;
            if feet != NO_ALTITUDE {
                let _ = write!(scratch, "{:.4}", feet * METRES_PER_FOOT);
            }
        }
        _ => scratch.extend([cells.get(5), b" ", cells.get(6)].into_iter().flatten()),
    }
    Ok(scratch)
}
