use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Failure, Output};
use orientstream_spec::manifest::{Key, Placed, suggest};
use orientstream_spec::settings;
use regex::{CaptureLocations, Regex, RegexBuilder};

use crate::dead_letters::DeadLetters;
use crate::formats::{Column, Notation};
use crate::plan::{Site, Stage, passing_all};
use crate::registry::ComponentType;
use crate::shape::{Shape, block_of, find_name, placeholder};
use crate::types::{Fields, show_type};

const MAX_PATTERN_BYTES: usize = 4 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;

settings! {
    /// Adds a field for each named group of a regular expression. A record that does not match is a dead
    /// letter, and null text gives nulls.
    pub struct Parse {
        /// The text to parse.
        field: Placed<String> = "line",
        /// A pattern of up to 4KiB with groups such as `(?<level>\w+)`, in the syntax of Rust's `regex`.
        pattern: Placed<String>,
        /// The types of the groups that are not strings.
        fields: Option<Fields>,
    }
}

#[derive(Clone)]
struct Group {
    number: usize,
    name: String,
    kind: DataType,
}

impl ComponentType for Parse {
    fn shared_keys() -> Vec<Key> {
        Notation::keys()
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        let (notation, pattern) = (Notation::read(site)?, compile(site, &self.pattern)?);
        let groups = self.groups(site, &pattern)?;
        let inputs = site.inputs()?;
        let input = inputs.shape.clone();
        site.require_append_only(&input)?;
        let (route, text) = (site.stateless_route(&input), site.column(&input, &self.field, "parses")?);
        if *input.data_type(text) != DataType::Utf8View {
            let kind = show_type(input.data_type(text));
            let message = format!("parses `{}`, which is of type {kind}", self.field.value);
            return site.refuse(self.field.place, &message, "name a field of type string");
        }
        if let Some(group) = groups.iter().find(|group| input.names().any(|name| name == group.name)) {
            let message = format!("already has a field `{}`", group.name);
            return site.refuse(self.pattern.place, &message, "give the group another name");
        }
        let added = groups.iter().map(|group| (group.name.clone(), group.kind.clone()));
        let shape = Shape::new(input.fields().chain(added)).with_times_of(&input, Some);
        let width = shape.width();
        let stage = Stage::cloning("parse", move |opening| {
            let wanted = (0..width).map(|column| opening.wants(0, column)).collect();
            let dead_letters = opening.dead_letters.clone();
            Ok(Parser { input, text, pattern, groups, notation, wanted, dead_letters })
        });
        let stage = stage.fed(&inputs.streams, route?, [text]).can_fail(true);
        site.add(stage.emits(shape, passing_all(&inputs.shape)));
        Some(())
    }
}

fn compile(site: &mut Site, pattern: &Placed<String>) -> Option<Regex> {
    // A YAML block ends in a newline that nobody means to match.
    let text = pattern.value.trim_end_matches('\n');
    if text.len() > MAX_PATTERN_BYTES {
        return site.refuse(pattern.place, "has a `pattern` longer than 4KiB", "parse in several steps");
    }
    let (why, fix) = match RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build() {
        Ok(compiled) => return Some(compiled),
        Err(regex::Error::CompiledTooBig(_)) => (
            "it takes more than 4MiB once compiled".to_owned(),
            "write `+` for long repetitions such as `{500}`",
        ),
        Err(error) => (
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
            "write it in single quotes, in the syntax of Rust's `regex`",
        ),
    };
    site.refuse(pattern.place, &format!("cannot use its `pattern`: {why}"), fix)
}

impl Parse {
    fn groups(&self, site: &mut Site, pattern: &Regex) -> Option<Vec<Group>> {
        let named = |(number, name): (usize, Option<&str>)| {
            Some(Group { number, name: name?.to_owned(), kind: DataType::Utf8View })
        };
        let mut groups: Vec<Group> = pattern.capture_names().enumerate().filter_map(named).collect();
        if groups.is_empty() {
            let fix = "name each part that is to be a field: `(?<level>\\w+)`";
            return site.refuse(self.pattern.place, "has a `pattern` with no named group", fix);
        }
        for (name, kind) in self.fields.iter().flat_map(|fields| &fields.0) {
            let names = || groups.iter().map(|group| group.name.as_str());
            let Some(group) = find_name(names(), &name.value) else {
                let fix = suggest("its groups are", &name.value, names());
                return site.refuse(
                    name.place,
                    &format!("has no group `{}` in its `pattern`", name.value),
                    &fix,
                );
            };
            groups[group].kind = kind.0.clone();
        }
        Some(groups)
    }
}

#[derive(Clone)]
struct Parser {
    input: Shape,
    text: usize,
    pattern: Regex,
    groups: Vec<Group>,
    notation: Notation,
    wanted: Vec<bool>,
    dead_letters: DeadLetters,
}

impl Parser {
    /// `columns` has `None` for each group that nothing reads.
    fn push(
        &self,
        text: Option<&str>,
        found: &mut CaptureLocations,
        columns: &mut [Option<Column>],
    ) -> Result<(), String> {
        if text.is_some_and(|text| self.pattern.captures_read(found, text).is_none()) {
            return Err(format!("`{}` does not match the pattern", self.input.name(self.text)));
        }
        for (group, column) in self.groups.iter().zip(columns) {
            let Some(column) = column else { continue };
            match text.zip(found.get(group.number)) {
                Some((text, (start, end))) => column
                    .push_any(&text[start..end], &self.notation)
                    .map_err(|why| format!("field `{}`: {why}", group.name))?,
                None => column.push_null(),
            }
        }
        Ok(())
    }
}

impl Bolt for Parser {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let (passed, added) = self.wanted.split_at(self.input.width());
        let column =
            |(group, wanted): (&Group, &bool)| wanted.then(|| Column::new(&group.kind, batch.num_rows()));
        let mut columns: Vec<Option<Column>> = self.groups.iter().zip(added).map(column).collect();
        let (mut found, mut faults) = (self.pattern.capture_locations(), Vec::new());
        for (row, text) in batch.column(self.text).as_string_view().iter().enumerate() {
            if let Err(reason) = self.push(text, &mut found, &mut columns) {
                columns.iter_mut().flatten().for_each(|column| column.truncate(row - faults.len()));
                faults.push((row, reason));
            }
        }
        self.dead_letters.report(&self.input, batch, &faults, out)?;
        let kept = batch.columns().iter().zip(passed);
        let kept =
            kept.map(|(column, wanted)| if *wanted { column.clone() } else { placeholder(column.len()) });
        let mut good = block_of(kept.collect(), batch.num_rows());
        if !faults.is_empty() {
            let mut keep = vec![true; batch.num_rows()];
            faults.iter().for_each(|(row, _)| keep[*row] = false);
            good = filter_record_batch(&good, &BooleanArray::from(keep))?;
        }
        let rows = good.num_rows();
        let added =
            columns.into_iter().map(|column| column.map_or_else(|| placeholder(rows), Column::finish));
        out.emit(block_of(good.columns().iter().cloned().chain(added).collect(), rows));
        Ok(())
    }
}
