//! What the planner must assume of code that it cannot see into.

use orientstream_runtime::Route;

use crate::plan::Site;
use crate::shape::Shape;
use crate::types::TIMESTAMP;

/// Whether a bolt's children must be taken to keep state in their own memory, with a warning if so. A grouping that
/// picks the executor is a sign of that, unless `stateless` says otherwise.
pub fn keeps_state(site: &mut Site, route: &Route, stateless: Option<bool>) -> bool {
    if stateless.unwrap_or(*route == Route::Shuffle) {
        return false;
    }
    let component = site.component;
    site.warn(
        component.common.grouping.as_ref().map_or(component.id.place, |grouping| grouping.place),
        "may keep state in its program's memory, so its parallelism is not tuned, and a crash or a restart \
         loses that state",
        "write `stateless: true` if it keeps none, or move the state to an `aggregate` or `window` bolt",
    );
    true
}

/// A timestamp that has the name of every input's event time is still the event time.
pub fn keeping_times(mut output: Shape, inputs: &[Shape]) -> Shape {
    let is_time = |input: &Shape, name: &str| input.find(name).is_some_and(|at| input.times.contains(&at));
    output.times = output
        .columns()
        .filter(|column| *output.data_type(*column) == TIMESTAMP && !inputs.is_empty())
        .filter(|column| inputs.iter().all(|input| is_time(input, output.name(*column))))
        .collect();
    output
}
