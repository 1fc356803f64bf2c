use orientstream_spec::manifest::{Component, Period, Place, Placed, Problems, Value, suggest};
use orientstream_spec::settings;

use crate::plan::Site;
use crate::registry::ComponentType;
use crate::sql::{Logical, Options, Refusal, Syntax, add_stages};

settings! {
    /// Runs a query, whose tables are its inputs. See [SQL](sql.md). With `tick`, aggregates that have no
    /// window emit on ticks alone.
    pub struct Sql {
        /// One SELECT over spouts and bolts, each named `id` or `id.stream`.
        query: String,
        /// How long a join with no bound in time, or a deduplication by `PROCTIME()`, keeps a row. Left out,
        /// they keep every row.
        ttl: Option<Placed<Period>>,
    }
}

impl ComponentType for Sql {
    const TICKS: bool = true;

    fn own_inputs(component: &Component, problems: &mut Problems) -> Option<Vec<Placed<String>>> {
        let Some(query) = component.node.get("query").and_then(|node| node.as_str()) else {
            return Some(Vec::new());
        };
        let syntax = Syntax::parse(query).map_err(|refusal| report(component, refusal, problems));
        let placed =
            |(name, at): (&str, _)| Placed { value: name.to_owned(), place: locate(component, at).0 };
        let tables: Vec<_> = syntax.iter().flat_map(Syntax::streams).map(placed).collect();
        for from in component.common.from.iter().flatten().filter(|_| syntax.is_ok()) {
            if !tables.iter().any(|table| table.value.eq_ignore_ascii_case(&from.value)) {
                let message =
                    format!("{} has `{}` in `from` but not in its query", component.title(), from.value);
                let fix = suggest("remove `from`; it reads", &from.value, tables.iter().map(|it| &it.value));
                problems.add(from.place, message, fix);
            }
        }
        Some(tables)
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        let component = site.component;
        if let Some(grouping) = &component.common.grouping {
            let message = "has a `grouping`, but its query decides how each of its operators is grouped";
            return site.refuse(grouping.place, message, "leave `grouping` out");
        }
        let tables: Vec<_> = site.each_input()?.into_iter().map(|(_, inputs)| inputs).collect();
        let options = Options {
            ttl: self.ttl.as_ref().map(|ttl| ttl.value.0),
            tick: component.common.tick.as_ref().map(|tick| tick.value.0),
        };
        let shapes: Vec<_> = tables.iter().map(|table| &table.shape).collect();
        let logical = Syntax::parse(&self.query).and_then(|syntax| Logical::new(syntax, &shapes));
        let added = logical.and_then(|logical| add_stages(site, &logical, tables, options));
        let uses_ttl = added.map_err(|refusal| report(component, refusal, site.problems)).ok()?;
        if let Some(ttl) = self.ttl.filter(|_| !uses_ttl) {
            let fix = "leave `ttl` out: it bounds only joins with no bound in time and deduplication by \
                       PROCTIME(); to bound a GROUP BY, give it a window";
            return site.refuse(ttl.place, "has a `ttl` that nothing in its query would use", fix);
        }
        Some(())
    }
}

/// The place in the manifest of a place in the query. Where YAML has folded or unescaped the text, that
/// is the query's start, and a remark gives the rest.
fn locate(component: &Component, at: Option<Place>) -> (Place, String) {
    let Some(node) = component.node.get("query") else { return (component.id.place, String::new()) };
    let origin = if let Value::Text(text) = &node.value { text.origin } else { None };
    match (origin, at) {
        (_, None) => (origin.unwrap_or(node.place), String::new()),
        (None, Some(at)) => (node.place, format!(" (line {}, column {} of the query)", at.line, at.column)),
        (Some(origin), Some(at)) => {
            (Place { line: origin.line + at.line - 1, column: origin.column + at.column - 1 }, String::new())
        }
    }
}

fn report(component: &Component, Refusal { at, message, fix }: Refusal, problems: &mut Problems) {
    let (place, remark) = locate(component, at);
    problems.add(place, format!("{} {message}{remark}", component.title()), fix);
}
