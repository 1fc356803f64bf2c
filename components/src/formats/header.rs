//! Finds a table's header and delimiter: they are those that name the most fields.

use memchr::{memchr, memchr_iter};

use super::cells::{RowEnd, Splitter, row_end};
use super::scalars::quoted;
use super::{Decoding, InputFormat, Layout, MAX_RECORD_BYTES, plt};

pub const DELIMITERS: [u8; 4] = *b",\t;|";
const MAX_ROWS_SEARCHED: usize = 100;

pub struct Found {
    pub layout: Layout,
    /// Where the rows of data start.
    pub rows_start: usize,
    /// Something that the user should know.
    pub notice: Option<String>,
}

/// A row that may be the header.
struct Candidate {
    start: usize,
    length: usize,
    delimiter: u8,
    names: Vec<String>,
    fields_named: usize,
}

/// `text` is the whole lines of a file so far. `None` if it takes more of them, or the file is blank.
pub fn find_layout(
    decoding: &Decoding,
    track: &str,
    text: &[u8],
    ended: bool,
) -> Result<Option<Found>, String> {
    let (dialect, is_track) = (&decoding.dialect, decoding.format == InputFormat::Plt);
    let skipped = if is_track { plt::HEADER_LINES } else { dialect.skip_rows };
    let starts = std::iter::once(0).chain(memchr_iter(b'\n', text).map(|end| end + 1));
    let mut starts = starts.skip(skipped).filter(|start| !is_blank(line_at(text, *start))).peekable();
    let announced = starts.next_if(|start| announced_delimiter(line_at(text, *start)).is_some());
    let delimiter = dialect.delimiter.or(announced.and_then(|at| announced_delimiter(line_at(text, at))));
    let starts: Vec<usize> = starts.take(MAX_ROWS_SEARCHED).collect();
    let found = |layout, rows_start| Ok(Some(Found { layout, rows_start, notice: None }));
    match starts.first() {
        None if text.len() > MAX_RECORD_BYTES => Err("its first 16MiB hold no row".to_owned()),
        None => Ok(None),
        Some(_) if is_track => found(plt::layout(decoding, track, text)?, starts[0]),
        Some(_) if !dialect.header => found(Layout::positional(decoding, delimiter), starts[0]),
        Some(_) => {
            let complete = ended || starts.len() == MAX_ROWS_SEARCHED || text.len() > MAX_RECORD_BYTES;
            match best_candidate(decoding, text, &starts, delimiter) {
                // One that names few fields could be a title, so it must be followed by something.
                Some(best) if complete || best.is_clear(decoding) || starts.last() > Some(&best.start) => {
                    best.into_found(decoding, text, &starts).map(Some)
                }
                None if complete => Err(no_header(decoding, line_at(text, starts[0]))),
                _ => Ok(None),
            }
        }
    }
}

fn line_at(text: &[u8], start: usize) -> &[u8] {
    let rest = &text[start..];
    &rest[..memchr(b'\n', rest).unwrap_or(rest.len())]
}

fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| b" \r".contains(byte) || DELIMITERS.contains(byte))
}

/// Excel's `sep=;`.
pub fn announced_delimiter(line: &[u8]) -> Option<u8> {
    let (start, rest) = line.strip_prefix(b"\"").unwrap_or(line).split_at_checked(4)?;
    let (delimiter, rest) = rest.split_first()?;
    let is_all = is_blank(rest.strip_prefix(b"\"").unwrap_or(rest)) && !b"\"\r".contains(delimiter);
    (start.eq_ignore_ascii_case(b"sep=") && is_all).then_some(*delimiter)
}

fn best_candidate(
    decoding: &Decoding,
    text: &[u8],
    starts: &[usize],
    stated: Option<u8>,
) -> Option<Candidate> {
    let (quotes, usual) = (decoding.dialect.quotes, Layout::positional(decoding, stated).delimiter);
    let others = DELIMITERS.into_iter().filter(|other| stated.is_none() && *other != usual);
    let mut splitters: Vec<_> =
        [usual].into_iter().chain(others).map(|it| Splitter::new(it, quotes)).collect();
    let fields: Vec<String> = decoding.fields.iter().map(|(name, _)| essence(name)).collect();
    let mut best: Option<Candidate> = None;
    for &start in starts {
        for splitter in &mut splitters {
            let delimiter = splitter.delimiter;
            let RowEnd::At { length, .. } = row_end(&text[start..], delimiter, quotes) else { continue };
            let Ok(cells) = splitter.split(without_cr(&text[start..start + length])) else { continue };
            let names: Vec<String> =
                cells.iter().map(|it| String::from_utf8_lossy(it).into_owned()).collect();
            let essences: Vec<String> = names.iter().map(|name| essence(name)).collect();
            let fields_named = fields.iter().filter(|field| essences.contains(field)).count();
            if fields_named > best.as_ref().map_or(0, |best| best.fields_named) {
                best = Some(Candidate { start, length, delimiter, names, fields_named });
            }
        }
        if best.as_ref().is_some_and(|best| best.is_clear(decoding)) {
            break;
        }
    }
    best
}

fn without_cr(row: &[u8]) -> &[u8] {
    row.strip_suffix(b"\r").unwrap_or(row)
}

/// What `Placed At`, `placed-at` and `placed_at` have in common.
pub fn essence(name: &str) -> String {
    let name = name.trim_start_matches(['\u{feff}', '#']).chars();
    name.filter(|it| !it.is_whitespace() && !"_-\"".contains(*it)).flat_map(char::to_lowercase).collect()
}

impl Candidate {
    fn is_clear(&self, decoding: &Decoding) -> bool {
        2 * self.fields_named > decoding.fields.len()
    }

    /// The column that is spelt most like `field`.
    fn cell_of(&self, field: &str) -> Result<Option<usize>, String> {
        let spellings: [fn(&str) -> String; 3] =
            [|name| name.trim().to_owned(), |name| name.trim().to_lowercase(), essence];
        for spell in spellings {
            let wanted = spell(field);
            let mut alike = (0..self.names.len()).filter(|cell| spell(&self.names[*cell]) == wanted);
            match (alike.next(), alike.next()) {
                (Some(one), Some(other)) => {
                    return Err(format!(
                        "columns {} and {} could both be `{field}`; rename one, or name the columns by \
                         position with `header: false` and `skip_rows`",
                        one + 1,
                        other + 1
                    ));
                }
                (Some(cell), None) => return Ok(Some(cell)),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    fn into_found(self, decoding: &Decoding, text: &[u8], starts: &[usize]) -> Result<Found, String> {
        let cells = decoding.fields.iter().map(|(field, _)| self.cell_of(field));
        let cells: Vec<Option<usize>> = cells.collect::<Result<_, _>>()?;
        let line = 1 + memchr_iter(b'\n', &text[..self.start]).count();
        let header = without_cr(&text[self.start..self.start + self.length]);
        let mut notices = Vec::new();
        if starts[0] < self.start {
            notices.push(format!("the header is on line {line}, and what stands above it is skipped"));
        }
        for ((field, _), _) in decoding.fields.iter().zip(&cells).filter(|(_, cell)| cell.is_none()) {
            let header = quoted(&String::from_utf8_lossy(header));
            let like = self.names.iter().find(|name| essence(name).contains(&essence(field)));
            let like = like.map(|name| format!(", though it has {}", quoted(name))).unwrap_or_default();
            notices.push(format!("the header {header} has no column `{field}`{like}"));
        }
        let is_padded = self.names.iter().any(|name| name.trim().len() < name.len());
        let layout = Layout {
            trim: decoding.dialect.trim.unwrap_or(is_padded),
            cells,
            width: self.names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1),
            header: header.to_vec(),
            ..Layout::positional(decoding, Some(self.delimiter))
        };
        let notice = Some(notices.join("; ")).filter(|notice| !notice.is_empty());
        Ok(Found { layout, rows_start: text.len().min(self.start + self.length + 1), notice })
    }
}

fn no_header(decoding: &Decoding, first_row: &[u8]) -> String {
    let fields: Vec<&str> = decoding.fields.iter().map(|(name, _)| name.as_str()).collect();
    format!(
        "none of its first {MAX_ROWS_SEARCHED} rows is a header with any of the fields {}, so the format is \
         probably wrong. It starts with {}\n  check `format` and `delimiter`, or set `header: false` if the \
         columns are the fields in order",
        fields.join(", "),
        quoted(String::from_utf8_lossy(first_row).trim_end())
    )
}
