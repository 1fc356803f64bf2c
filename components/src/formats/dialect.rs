//! The keys that say how a table or a file is written.

use orientstream_spec::manifest::{Key, Settings};
use orientstream_spec::{scalar_setting, settings};

use super::Notation;
use crate::input::Encoding;
use crate::plan::Site;

#[derive(Clone, Copy, Debug)]
pub struct Delimiter(pub u8);

scalar_setting!(Delimiter, "`tab`, or one ASCII character such as `';'`", |text| match text.as_bytes() {
    b"tab" | b"\\t" => Some(Delimiter(b'\t')),
    [byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(byte) => Some(Delimiter(*byte)),
    _ => None,
});

settings! {
    /// How the rows of a table are written.
    struct RowKeys {
        /// What separates a table's cells. Left out, a header shows it, or else the format does.
        delimiter: Option<Delimiter>,
        /// Whether a table's cells may be in double quotes.
        quotes: bool = "true",
        /// Whether to drop the white space around a table's text. Left out, it is if the header has some.
        trim: Option<bool>,
        /// What stands for null in a table, besides an empty cell.
        nulls: Option<Vec<String>>,
    }
}

settings! {
    /// How a file is written.
    struct FileKeys {
        /// Whether a table has a header. Without one, its columns are `fields` in order.
        header: bool = "true",
        /// The lines to skip at the start of each table. A title above a header needs none.
        skip_rows: u64 = "0",
        /// Whether to skip a table's rows that start with a cell such as `Total`. Left out, they raise a warning.
        skip_totals: Option<bool>,
        /// The encoding of a file with no byte-order mark. UTF-16 is recognised.
        encoding: Encoding = "utf_8",
    }
}

#[derive(Clone, Debug)]
pub struct Dialect {
    pub delimiter: Option<u8>,
    pub quotes: bool,
    pub trim: Option<bool>,
    pub nulls: Vec<String>,
    pub header: bool,
    pub skip_rows: usize,
    pub skip_totals: Option<bool>,
    pub encoding: Encoding,
    pub notation: Notation,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            delimiter: None,
            quotes: true,
            trim: None,
            nulls: Vec::new(),
            header: true,
            skip_rows: 0,
            skip_totals: None,
            encoding: Encoding::Utf8,
            notation: Notation::default(),
        }
    }
}

impl Dialect {
    /// The keys of a component that decodes records one by one.
    pub fn record_keys() -> Vec<Key> {
        [RowKeys::keys(), Notation::keys()].concat()
    }

    /// The keys of a component that reads files.
    pub fn file_keys() -> Vec<Key> {
        [FileKeys::keys(), Self::record_keys()].concat()
    }

    pub fn read(site: &mut Site) -> Option<Self> {
        let (node, owner) = (&site.component.node, site.component.title());
        let RowKeys { delimiter, quotes, trim, nulls } = RowKeys::read_keys(node, &owner, site.problems)?;
        let FileKeys { header, skip_rows, skip_totals, encoding } =
            FileKeys::read_keys(node, &owner, site.problems)?;
        Some(Self {
            delimiter: delimiter.map(|delimiter| delimiter.0),
            quotes,
            trim,
            nulls: nulls.unwrap_or_default(),
            header,
            skip_rows: usize::try_from(skip_rows).unwrap_or(usize::MAX),
            skip_totals,
            encoding,
            notation: Notation::read(site)?,
        })
    }
}
