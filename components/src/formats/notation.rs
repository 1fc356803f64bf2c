//! The keys that settle numbers and dates which could be read in two ways.

use chrono::format::{Item, StrftimeItems};
use orientstream_spec::manifest::{Key, Settings};
use orientstream_spec::{choice_setting, scalar_setting, settings};

use crate::plan::Site;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
    /// `1.234` has a point, as programs write it, and `1,234` is ambiguous.
    #[default]
    Unstated,
    /// Both are ambiguous, because semicolons between cells hint at decimal commas.
    Doubtful,
}

choice_setting!(DecimalMark {
    "." => DecimalMark::Point, "," => DecimalMark::Comma, "point" => DecimalMark::Point, "comma" => DecimalMark::Comma
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

choice_setting!(DateOrder { "dmy" => DateOrder::DayFirst, "mdy" => DateOrder::MonthFirst });

/// The counts in a second.
#[derive(Clone, Copy, Debug)]
pub struct EpochUnit(pub i128);

choice_setting!(EpochUnit {
    "s" => EpochUnit(1), "ms" => EpochUnit(1_000), "us" => EpochUnit(1_000_000), "ns" => EpochUnit(1_000_000_000)
});

#[derive(Clone, Debug)]
pub struct TimeFormat(pub Vec<Item<'static>>);

scalar_setting!(TimeFormat, "a strftime pattern in quotes, such as `'%d/%m/%y %H:%M'`", |text| {
    // A zone's name is skipped by the parser, which would move the instant unseen.
    let usable = text.contains('%') && !text.contains("%Z");
    StrftimeItems::new(text).parse_to_owned().ok().filter(|_| usable).map(TimeFormat)
});

settings! {
    /// How numbers and dates are written.
    struct NotationKeys {
        /// Settles `1.234` and `1,234`. JSON's own numbers always have a point.
        decimal_mark: Option<DecimalMark>,
        /// A sign or a code that may stand before or after a number, such as `$` or `EUR`.
        currency: Option<String>,
        /// Settles `01/02/2024`.
        date_order: Option<DateOrder>,
        /// Patterns for dates and timestamps, tried in order before ISO 8601.
        time_format: Option<Vec<TimeFormat>>,
        /// What a timestamp that is a number counts since 1970. Left out, its size shows it.
        epoch_unit: Option<EpochUnit>,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Notation {
    pub decimal_mark: DecimalMark,
    pub currency: Option<String>,
    pub date_order: Option<DateOrder>,
    pub time_formats: Vec<TimeFormat>,
    pub epoch_unit: Option<EpochUnit>,
}

impl Notation {
    pub fn keys() -> Vec<Key> {
        NotationKeys::keys()
    }

    pub fn read(site: &mut Site) -> Option<Self> {
        let keys = NotationKeys::read_keys(&site.component.node, &site.component.title(), site.problems)?;
        Some(Self {
            decimal_mark: keys.decimal_mark.unwrap_or_default(),
            currency: keys.currency,
            date_order: keys.date_order,
            time_formats: keys.time_format.unwrap_or_default(),
            epoch_unit: keys.epoch_unit,
        })
    }
}
