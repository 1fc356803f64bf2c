//! Fan-in. Inputs are matched by field name, and a field that an input lacks is null in its records.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::lit;
use orientstream_runtime::Route;
use orientstream_spec::manifest::Placed;

use super::select::select_stage;
use crate::plan::{Inputs, Scaling, Site, Stream};
use crate::shape::{Shape, find_name};
use crate::sql::{Compiled, column};
use crate::types::show_type;

pub fn unite(site: &mut Site, from: &[(Placed<String>, Vec<Stream>)]) -> Option<Inputs> {
    if let [(_, streams)] = from {
        return Some(Inputs { shape: streams.first()?.shape.clone(), streams: streams.clone() });
    }
    let mut fields: Vec<(String, DataType)> = Vec::new();
    for (name, streams) in from {
        let shape = &streams.first()?.shape;
        if shape.key.is_some() {
            let message = format!(
                "mixes the updating stream `{}` with others, so one key's rows would replace another's",
                name.value
            );
            return site.refuse(
                name.place,
                &message,
                "unite the streams before the aggregate, or give each a reader of its own",
            );
        }
        let earlier = fields.len();
        for (field, kind) in shape.fields() {
            match find_name(fields[..earlier].iter().map(|(name, _)| name.as_str()), &field)
                .map(|index| &fields[index].1)
            {
                None => fields.push((field, kind)),
                Some(known) if *known == kind => {}
                Some(known) => {
                    let (this, other) = (show_type(&kind), show_type(known));
                    let message = format!(
                        "gets `{field}` as {this} from `{}`, and as {other} from an earlier input",
                        name.value
                    );
                    return site.refuse(
                        name.place,
                        &message,
                        "declare one type for it, or CAST it in a `select` bolt",
                    );
                }
            }
        }
    }
    let mut shape = Shape::new(fields);
    let shapes = || from.iter().map(|(_, streams)| &streams[0].shape);
    let is_time_everywhere =
        |name: &str| shapes().all(|it| it.find(name).is_some_and(|at| it.times.contains(&at)));
    shape.times = shape.columns().filter(|column| is_time_everywhere(shape.name(*column))).collect();
    let mut united = Vec::new();
    for (name, streams) in from {
        let inputs = Inputs { shape: streams[0].shape.clone(), streams: streams.clone() };
        if inputs.shape == shape {
            united.extend(inputs.streams);
            continue;
        }
        let aligned = shape.fields().map(|(field, kind)| {
            let value = inputs
                .shape
                .find(&field)
                .map_or(lit(ScalarValue::Null), |index| column(&inputs.shape, index));
            Compiled::with_type(value, &inputs.shape, kind).map(|compiled| (field, compiled))
        });
        let aligned =
            aligned.collect::<Result<_, _>>().map_err(|error| site.refuse_sql(name.place, &error)).ok()?;
        united.push(
            site.add(
                select_stage(&inputs, Route::Shuffle, aligned, None).part("align").scaled(Scaling::Single),
            ),
        );
    }
    Some(Inputs { streams: united, shape })
}
