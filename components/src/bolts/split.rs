use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ByteView, RecordBatch, StringViewArray, UInt32Array, make_view,
};
use arrow::compute::take;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Failure, Output};
use orientstream_spec::manifest::Placed;
use orientstream_spec::settings;

use crate::plan::{Site, Stage};
use crate::registry::ComponentType;
use crate::shape::{Shape, block_of, placeholder};
use crate::types::show_type;

/// The longest text that a view holds in itself.
const INLINE_BYTES: usize = 12;

settings! {
    /// Emits a record for each piece of a text field. The piece takes that field's place, and the other
    /// fields are repeated. Null text has no pieces.
    pub struct Split {
        /// The text to split.
        field: Placed<String>,
        /// The name of the piece.
        into: Placed<String>,
        /// The text between pieces, which may then be empty. Left out, any run of Unicode white space.
        separator: Option<Placed<String>>,
    }
}

impl ComponentType for Split {
    fn plan(self, site: &mut Site) -> Option<()> {
        if let Some(separator) = self.separator.as_ref().filter(|separator| separator.value.is_empty()) {
            return site.refuse(
                separator.place,
                "has an empty `separator`",
                "leave it out to split on white space",
            );
        }
        let inputs = site.inputs()?;
        let input = &inputs.shape;
        site.require_append_only(input)?;
        let (route, text) = (site.stateless_route(input), site.column(input, &self.field, "splits")?);
        if *input.data_type(text) != DataType::Utf8View {
            let message = format!(
                "splits `{}`, which is of type {}",
                self.field.value,
                show_type(input.data_type(text))
            );
            return site.refuse(self.field.place, &message, "name a field of type string");
        }
        if input.columns().any(|other| other != text && input.name(other) == self.into.value) {
            return site.refuse(
                self.into.place,
                &format!("already has a field `{}`", self.into.value),
                "give `into` another name",
            );
        }
        let field = |index| {
            if index == text { (self.into.value.clone(), DataType::Utf8View) } else { input.field(index) }
        };
        let (shape, width) =
            (Shape::new(input.columns().map(field)).with_times_of(input, Some), input.width());
        let stage = Stage::cloning("split", move |opening| {
            let repeated = (0..width).map(|column| column != text && opening.wants(0, column)).collect();
            Ok(Splitter { text, separator: self.separator.map(|it| it.value), repeated, pieces_per_row: 1 })
        });
        site.add(
            stage
                .fed(&inputs.streams, route?, [text])
                .emits(shape, (0..width).map(|column| (column, column))),
        );
        Some(())
    }
}

#[derive(Clone)]
struct Splitter {
    text: usize,
    separator: Option<String>,
    repeated: Vec<bool>,
    /// In the last block, to size the next.
    pieces_per_row: usize,
}

impl Bolt for Splitter {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let texts = batch.column(self.text).as_string_view();
        let repeats = self.repeated.contains(&true);
        let (mut views, mut parents) = (Vec::with_capacity(texts.len() * self.pieces_per_row), Vec::new());
        for (row, text) in texts.iter().enumerate() {
            let Some(text) = text else { continue };
            let source = Source::of(texts, row, text);
            let mut add = |start: usize, end: usize| views.push(source.view(start, end));
            let mut add_piece = |piece: &str| {
                let start = piece.as_ptr() as usize - text.as_ptr() as usize;
                add(start, start + piece.len());
            };
            match &self.separator {
                Some(separator) => text.split(separator.as_str()).for_each(add_piece),
                None if !text.is_ascii() => text.split_whitespace().for_each(&mut add_piece),
                None => ascii_words(source.bytes, text.len(), add),
            }
            if repeats {
                parents.resize(views.len(), row as u32);
            }
        }
        let (rows, parents) = (views.len(), UInt32Array::from(parents));
        self.pieces_per_row = rows.div_ceil(texts.len()).min(64);
        // SAFETY: each view is of a piece of a valid text, cut between characters, in the same buffers.
        let pieces = unsafe {
            StringViewArray::new_unchecked(views.into(), texts.data_buffers().to_vec().into(), None)
        };
        let pieces: ArrayRef = Arc::new(pieces);
        let columns = batch.columns().iter().enumerate().map(|(index, column)| match self.repeated[index] {
            true => take(column, &parents, None),
            false => Ok(if index == self.text { pieces.clone() } else { placeholder(rows) }),
        });
        out.emit(block_of(columns.collect::<Result<_, _>>()?, rows));
        Ok(())
    }
}

/// One text where it lies, so that its pieces need no copy.
struct Source<'a> {
    /// The text, and whatever follows it in its buffer.
    bytes: &'a [u8],
    place: ByteView,
}

impl<'a> Source<'a> {
    fn of(texts: &'a StringViewArray, row: usize, text: &'a str) -> Self {
        let place = ByteView::from(texts.views()[row]);
        match text.len() > INLINE_BYTES {
            true => Self {
                bytes: &texts.data_buffers()[place.buffer_index as usize][place.offset as usize..],
                place,
            },
            false => Self { bytes: text.as_bytes(), place: ByteView::default() },
        }
    }

    #[inline]
    fn view(&self, start: usize, end: usize) -> u128 {
        let length = end - start;
        match self.bytes[start..].first_chunk::<16>() {
            // One wide load and a mask avoid a branch on the length, which no processor can predict.
            Some(wide) if length <= INLINE_BYTES => {
                (u128::from_le_bytes(*wide) & ((1 << (8 * length)) - 1)) << 32 | length as u128
            }
            _ => {
                make_view(&self.bytes[start..end], self.place.buffer_index, self.place.offset + start as u32)
            }
        }
    }
}

/// Finds the words in the first `length` of `bytes`, which are ASCII, 64 bytes at a time.
#[inline]
fn ascii_words(bytes: &[u8], length: usize, mut word: impl FnMut(usize, usize)) {
    let (mut start, mut in_word) = (0, 0);
    for base in (0..=length).step_by(64) {
        let mut padded = [0; 64];
        let chunk = bytes[base..].first_chunk::<64>().unwrap_or_else(|| {
            padded[..bytes.len() - base].copy_from_slice(&bytes[base..]);
            &padded
        });
        let flags = chunk.map(|byte| u8::from(byte != b' ' && !(9..=13).contains(&byte)));
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let letters = flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight));
        let letters = if length - base < 64 { letters & ((1 << (length - base)) - 1) } else { letters };
        let before = letters << 1 | in_word;
        let (mut starts, mut ends) = (letters & !before, !letters & before);
        if in_word == 1 && ends != 0 {
            word(start, base + ends.trailing_zeros() as usize);
            ends &= ends - 1;
        }
        while ends != 0 {
            word(base + starts.trailing_zeros() as usize, base + ends.trailing_zeros() as usize);
            (starts, ends) = (starts & (starts - 1), ends & (ends - 1));
        }
        if starts != 0 {
            start = base + starts.trailing_zeros() as usize;
        }
        in_word = letters >> 63;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::{FIRST_FIELD, block_of_fields};

    #[test]
    fn words_equal_the_standard_librarys_at_every_length() {
        let mut seed = 1u64;
        let mut next = |bound: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 33) as usize % bound
        };
        let mut lines = Vec::new();
        for (length, rarity) in (0..200).flat_map(|length| [2, 8, 90].map(|rarity| (length, rarity))) {
            let gaps = [' ', '\t', '\x0b', '\x1f', if length % 7 == 0 { '\u{a0}' } else { '\r' }];
            let letter =
                |_| if next(rarity) == 0 { gaps[next(5)] } else { char::from(b'a' + next(26) as u8) };
            lines.push((0..length).map(letter).collect::<String>());
        }
        let block =
            block_of_fields([Arc::new(StringViewArray::from_iter_values(&lines)) as ArrayRef], lines.len());
        let mut out = Output::default();
        let mut splitter = Splitter {
            text: FIRST_FIELD,
            separator: None,
            repeated: vec![false; FIRST_FIELD + 1],
            pieces_per_row: 1,
        };
        splitter.process(0, &block, &mut out).unwrap();
        let words = out.take().remove(0).1.column(FIRST_FIELD).clone();
        words.to_data().validate_full().unwrap();
        let expected: Vec<&str> = lines.iter().flat_map(|line| line.split_whitespace()).collect();
        assert_eq!(words.as_string_view().iter().flatten().collect::<Vec<_>>(), expected);
    }
}
