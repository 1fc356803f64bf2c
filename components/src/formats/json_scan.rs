//! Finds the ends of JSON's plainest strings and numbers, sixteen bytes at a time. The parser gets all others.

use wide::i8x16;

/// More might not fit an `i64`.
const MOST_DIGITS: usize = 18;

/// The first place from `from` on that `stops` marks, or else the length.
#[inline(always)]
fn scan(bytes: &[u8], from: usize, stops: impl Fn(i8x16) -> i8x16) -> usize {
    let marks = |chunk: &[u8; 16]| stops(i8x16::from(chunk.map(u8::cast_signed))).to_bitmask();
    let mut at = from;
    while let Some(chunk) = bytes[at..].first_chunk() {
        match marks(chunk) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    let last = bytes.last_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[16 - bytes.len()..].copy_from_slice(bytes);
        padded
    });
    at + ((marks(&last) | 1 << 16) >> (16 - (bytes.len() - at))).trailing_zeros() as usize
}

/// Up to the first quote, backslash, control character or byte that is not ASCII.
#[inline(always)]
pub fn plain_text_end(bytes: &[u8], from: usize) -> usize {
    let is = |chunk: i8x16, byte: u8| chunk.simd_eq(i8x16::splat(byte as i8));
    scan(bytes, from, |chunk| is(chunk, b'"') | is(chunk, b'\\') | chunk.simd_lt(i8x16::splat(0x20)))
}

/// The place after the closing quote of an ASCII string with no `\u`, whose text starts at `from`.
#[inline(always)]
pub fn string_end(bytes: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let stop = plain_text_end(bytes, from);
        match bytes[stop..] {
            [b'"', ..] => return Some(stop + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => from = stop + 2,
            _ => return None,
        }
    }
}

#[inline(always)]
fn digits_end(bytes: &[u8], from: usize) -> usize {
    scan(bytes, from, |chunk| {
        chunk.simd_lt(i8x16::splat(b'0' as i8)) | i8x16::splat(b'9' as i8).simd_lt(chunk)
    })
}

/// Where the parts of a number with no exponent lie.
#[derive(Clone, Copy)]
pub struct PlainNumber {
    is_negative: bool,
    digits: usize,
    point: usize,
    pub end: usize,
}

impl PlainNumber {
    #[inline(always)]
    pub fn at(bytes: &[u8], start: usize) -> Option<Self> {
        let is_negative = *bytes.get(start)? == b'-';
        let digits = start + usize::from(is_negative);
        let point = digits_end(bytes, digits);
        let end = if bytes.get(point) == Some(&b'.') { digits_end(bytes, point + 1) } else { point };
        let is_plain = (1..=MOST_DIGITS).contains(&(point - digits))
            && (bytes[digits] != b'0' || point == digits + 1)
            && end != point + 1
            && !matches!(bytes.get(end), Some(b'e' | b'E'));
        is_plain.then_some(Self { is_negative, digits, point, end })
    }

    /// Its value times ten to the `scale`, if that is whole and has at most `precision` digits.
    #[inline(always)]
    pub fn scaled(self, bytes: &[u8], precision: usize, scale: usize) -> Option<i64> {
        let decimals = (self.end - self.point).saturating_sub(1);
        if decimals > scale || self.point - self.digits + scale > precision.min(MOST_DIGITS) {
            return None;
        }
        let mut size = value_of(bytes, self.digits, self.point) * 10i64.pow(scale as u32);
        if decimals > 0 {
            size += value_of(bytes, self.point + 1, self.end) * 10i64.pow((scale - decimals) as u32);
        }
        Some(if self.is_negative { -size } else { size })
    }
}

/// Up to eight digits are joined in pairs, with no branch on their count.
#[inline(always)]
fn value_of(bytes: &[u8], from: usize, to: usize) -> i64 {
    let Some(word) = bytes[from..].first_chunk().filter(|_| to - from <= 8) else {
        return bytes[from..to].iter().fold(0, |value, digit| 10 * value + i64::from(digit - b'0'));
    };
    let ones = u64::from_le_bytes(*word) << (8 * (8 - (to - from))) & 0x0F0F_0F0F_0F0F_0F0F;
    let twos = (10 * ones + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (100 * twos + (twos >> 16)) & 0x0000_FFFF_0000_FFFF;
    (10_000 * (fours & 0xFFFF) + (fours >> 32)) as i64
}
