//! Numbers as people write them: with grouped digits, or a decimal comma.

use super::notation::DecimalMark;
use super::scalars::quoted;

/// Marks that only ever group digits.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

pub const CURRENCY_SIGNS: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];

/// A currency must be named, since a column may mix several.
#[inline]
pub fn read_amount<T>(
    text: &str,
    mark: DecimalMark,
    currency: Option<&str>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<T, String> {
    read(text, mark, &parse).or_else(|why| {
        match (currency.and_then(|it| without(text, it)), text.chars().find(|it| CURRENCY_SIGNS.contains(it)))
        {
            (Some(number), _) => read(&number, mark, &parse),
            (None, Some(sign)) if currency.is_none() => {
                Err(format!("{} has a currency sign; set `currency: '{sign}'`", quoted(text)))
            }
            _ => Err(why),
        }
    })
}

/// It may stand inside the sign or the brackets, but not among the digits.
fn without(text: &str, currency: &str) -> Option<String> {
    let (before, after) = text.split_once(currency)?;
    let has_digits = |part: &str| part.contains(char::is_numeric);
    (has_digits(before) != has_digits(after)).then(|| [before.trim(), after.trim()].concat())
}

/// Reads `text` with `parse`, which knows only plain digits and a decimal point.
#[inline]
pub fn read<T>(
    text: &str,
    mark: DecimalMark,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<T, String> {
    let point_is_decimal = matches!(mark, DecimalMark::Point | DecimalMark::Unstated);
    if (point_is_decimal || !text.contains('.'))
        && let Ok(value) = parse(text)
    {
        return Ok(value);
    }
    parse(&respell(text.trim(), mark)?)
}

/// Leaves alone what is no number in any notation.
fn respell(text: &str, mark: DecimalMark) -> Result<String, String> {
    let narrow: String = text.chars().map(narrowed).collect();
    let (point, comma) = (plain(&narrow, '.', ','), plain(&narrow, ',', '.'));
    let contradicts = |name| Err(format!("{} is not a number with `decimal_mark: {name}`", quoted(text)));
    match (mark, point, comma) {
        (DecimalMark::Point, None, Some(_)) => contradicts("point"),
        (DecimalMark::Comma, Some(_), None) => contradicts("comma"),
        (DecimalMark::Comma, _, Some(number)) | (DecimalMark::Point, Some(number), _) => Ok(number),
        (_, Some(one), Some(other)) if one != other => Err(format!(
            "{} is {one} with `decimal_mark: point` and {other} with `decimal_mark: comma`; set one of them",
            quoted(text)
        )),
        (_, point, comma) => Ok(point.or(comma).unwrap_or_else(|| text.to_owned())),
    }
}

/// East Asian keyboards type full-width forms of ASCII.
fn narrowed(character: char) -> char {
    match character {
        '！'..='～' => char::from((character as u32 - '！' as u32) as u8 + b'!'),
        _ => character,
    }
}

/// `text` in plain notation, if it is a number with these marks.
fn plain(text: &str, decimal: char, grouping: char) -> Option<String> {
    // Accountants write (5) and 5-.
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    let (sign, unsigned) = match text.strip_prefix(['-', '−']).or_else(bracketed).or(text.strip_suffix('-'))
    {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let separator = whole.chars().find(|mark| *mark == grouping || SPACERS.contains(mark));
    let groups: Vec<&str> = whole.split(separator.unwrap_or(grouping)).collect();
    let well_grouped = match &groups[..] {
        // In India the groups before the last have two digits.
        [first, middle @ .., last] => {
            let all_have = |size| first.len() <= size && middle.iter().all(|group| group.len() == size);
            let leads = first.starts_with(|digit| digit != '0');
            leads && last.len() == 3 && (all_have(3) || all_have(2)) && exponent.is_empty()
        }
        _ => !whole.is_empty() || !fraction.is_empty(),
    };
    let all_digits = groups.iter().chain([&fraction]).all(|part| part.bytes().all(|it| it.is_ascii_digit()));
    let point = if fraction.is_empty() { "" } else { "." };
    (well_grouped && all_digits).then(|| format!("{sign}{}{point}{fraction}{exponent}", groups.concat()))
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::*;
    use super::*;
    use crate::formats::scalars::float;

    #[test]
    fn a_number_with_one_reading_needs_no_option() {
        for text in
            ["1234.5", "1234,5", "1,234.50", "1.234,50", "1 234,5", "1'234.5", "+1,2345e3", "１２３４．５"]
        {
            assert_eq!([Unstated, Doubtful].map(|mark| read(text, mark, float)), [Ok(1234.5), Ok(1234.5)]);
        }
        assert_eq!(["−0,125", "12,34,567"].map(|it| read(it, Unstated, float)), [-0.125, 1234567.0].map(Ok));
        assert_eq!(["(1,000.5)", "7-"].map(|it| read(it, Unstated, float)), [-1000.5, -7.0].map(Ok));
        for text in ["(-5)", "-5-", "1,2,3", "12 34", "1.234.5", "1,234,5", "$5", "5%", ",", "1,234 567"] {
            assert!(read(text, Doubtful, float).is_err(), "{text}");
        }
    }

    #[test]
    fn only_the_named_currency_is_passed_over() {
        let dollars = |text| read_amount(text, Unstated, Some("$"), float);
        assert_eq!(["$1,234.50", "1234,5 $", "$ 1234.5", "1234.5"].map(dollars), [1234.5; 4].map(Ok));
        assert_eq!(["-$5", "$-5", "($5)", "$(5)"].map(dollars), [-5.0; 4].map(Ok));
        assert!(["€5", "1$5", "$", "$5$", "A$5"].map(dollars).iter().all(Result::is_err));
        assert!(read_amount("5 €", Unstated, None, float).unwrap_err().ends_with("set `currency: '€'`"));
    }

    #[test]
    fn a_number_with_two_readings_needs_the_mark() {
        for (text, mark) in [("1,234", Unstated), ("1,234", Doubtful), ("1.234", Doubtful)] {
            assert!(read(text, mark, float).unwrap_err().contains("decimal_mark"));
        }
        assert_eq!([Point, Comma].map(|mark| read("1,234", mark, float)), [1234.0, 1.234].map(Ok));
        assert_eq!([Unstated, Comma].map(|mark| read("1.234", mark, float)), [1.234, 1234.0].map(Ok));
        assert!(read("1.5", Comma, float).is_err() && read("1,5", Point, float).is_err());
    }
}
