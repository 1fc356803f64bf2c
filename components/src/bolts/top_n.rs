use orientstream_spec::manifest::{Count, Placed};
use orientstream_spec::settings;

use crate::plan::Site;
use crate::ranking::{SortKey, TopN};
use crate::registry::ComponentType;
use crate::sql::parse_expression;

settings! {
    /// Keeps the first rows in an order, and emits those that enter, change or leave. Ranked by closed
    /// windows, it emits each window's rows once.
    pub struct TopNBolt {
        /// SQL expressions, each optionally followed by `ASC` or `DESC` and by `NULLS FIRST` or
        /// `NULLS LAST`. Nulls come last unless it says otherwise.
        order_by: Vec<Placed<String>>,
        /// How many rows to keep for each key.
        limit: Count,
        /// The fields of the key, with `window_end` to rank each window. Left out, all rows compete.
        group_by: Option<Vec<Placed<String>>>,
        /// The name of a new field that counts the rows from 1.
        rank: Option<String>,
    }
}

impl ComponentType for TopNBolt {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let key = site.key_columns(&inputs.shape, &self.group_by.unwrap_or_default(), "groups by");
        let sort_key = |text: &Placed<String>| {
            let (rest, nulls_first) = strip_word(&text.value, [("first", true), ("last", false)])
                .and_then(|(rest, first)| strip_word(rest, [("nulls", first)]))
                .unwrap_or((&text.value, false));
            let (rest, descending) =
                strip_word(rest, [("desc", true), ("asc", false)]).unwrap_or((rest, false));
            let expression =
                parse_expression(site, &Placed { value: rest.to_owned(), place: text.place }, &inputs.shape)?;
            Some(SortKey { expression, descending, nulls_first })
        };
        let order: Vec<_> = self.order_by.iter().map(sort_key).collect();
        site.refuse_grouping("`group_by`")?;
        let (key, order) = (key?, order.into_iter().collect::<Option<_>>()?);
        let added = TopN { key, order, limit: self.limit.0 as usize, rank: self.rank }.add(site, &inputs);
        site.or_refuse(site.component.id.place, added).map(drop)
    }
}

/// The text before its last word, if that is one of `words`, and what the word means.
fn strip_word<'a, const N: usize>(text: &'a str, words: [(&str, bool); N]) -> Option<(&'a str, bool)> {
    let (rest, last) = text.trim_end().rsplit_once(char::is_whitespace)?;
    words.iter().find(|(word, _)| last.eq_ignore_ascii_case(word)).map(|(_, meaning)| (rest, *meaning))
}
