use orientstream_runtime::Route;
use orientstream_spec::manifest::{Named, Placed};
use orientstream_spec::settings;

use crate::aggregation::{Aggregation, Running};
use crate::plan::Site;
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::sql::{column, parse_expression};
use crate::types::check_distinct;

settings! {
    /// Keeps aggregates for each key and emits the rows that changed, as often as the SLO needs. With
    /// `tick` it emits them on ticks alone, and at the end.
    pub struct Aggregate {
        /// The fields of the key. Left out, there is one row for all records.
        group_by: Option<Vec<Placed<String>>>,
        /// The results, each a SQL expression over aggregates.
        compute: Named<Placed<String>>,
    }
}

impl ComponentType for Aggregate {
    const TICKS: bool = true;

    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let (aggregation, route) =
            read_aggregation(site, &inputs.shape, &self.group_by.unwrap_or_default(), &self.compute)?;
        let tick = site.component.common.tick.as_ref().map(|tick| tick.value.0);
        Running { aggregation, route, tick }.add(site, &inputs);
        Some(())
    }
}

/// From a bolt's `group_by`, `compute` and `grouping`.
pub fn read_aggregation(
    site: &mut Site,
    shape: &Shape,
    names: &[Placed<String>],
    compute: &Named<Placed<String>>,
) -> Option<(Aggregation, Option<Route>)> {
    let key = site.key_columns(shape, names, "groups by");
    let parsed: Vec<_> = compute.0.iter().map(|(_, text)| parse_expression(site, text, shape)).collect();
    let route = site.written_route(shape);
    let key = key?;

    let key_names = key
        .iter()
        .zip(names)
        .map(|(index, name)| Placed { value: shape.name(*index).to_owned(), place: name.place });
    let all_names: Vec<_> = key_names.chain(compute.0.iter().map(|(name, _)| name.clone())).collect();
    let distinct = check_distinct(&all_names, site.problems);
    if all_names.is_empty() {
        return site.refuse(
            site.component.id.place,
            "computes nothing",
            "under `compute:` write, say, `records: count(*)`",
        );
    }
    let keys = key.iter().map(|index| (shape.name(*index).to_owned(), column(shape, *index)));
    let mut aggregation = Aggregation::new(shape, keys.collect())
        .map_err(|error| site.refuse_sql(site.component.id.place, &error))
        .ok()?;
    let mut complete = distinct;
    for ((name, text), expression) in compute.0.iter().zip(parsed) {
        let added = expression.map(|it| {
            aggregation.add_result(&name.value, it).map_err(|error| site.refuse_sql(text.place, &error))
        });
        complete &= added == Some(Ok(()));
    }
    let route = match route? {
        None => None,
        Some(Placed { value: Route::Global, .. }) => Some(Route::Global),
        Some(Placed { value: ref route @ (Route::Fields(ref by) | Route::PartialKey(ref by)), .. })
            if by.iter().all(|it| key.contains(it)) =>
        {
            Some(route.clone())
        }
        Some(Placed { place, .. }) => {
            let message = "has a `grouping` that would divide a key's records among its executors";
            return site.refuse(place, message, "leave `grouping` out, or name only fields of `group_by`");
        }
    };
    complete.then_some((aggregation, route))
}
