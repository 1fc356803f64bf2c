//! The bolt that is one Python function over an Arrow batch.

mod executor;
mod frames;

use std::ffi::OsString;
use std::sync::Arc;

use orientstream_runtime::{Output, Traits};
use orientstream_spec::manifest::{Count, Named, PathSetting, Period, Placed};
use orientstream_spec::settings;
use parking_lot::Mutex;

use self::executor::{Executor, Setup};
use self::frames::Exchanged;
use super::program::{Launcher, Probation, Program, keeping_times, keeps_state};
use crate::plan::{Scaling, Site, Stage};
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::types::{self, Fields};

const RUNNER: &str = include_str!("runner.py");

settings! {
    /// Calls a Python function on each block, as a pyarrow `RecordBatch`, in one process for each executor. See
    /// [Python](python.md).
    pub struct PythonBolt {
        /// The file that defines the function.
        path: PathSetting,
        /// The function's name.
        function: String = "process",
        /// The columns to take from what it returns, and their types.
        fields: Placed<Fields>,
        /// The interpreter, which must have pyarrow.
        python: String = "python3",
        /// Environment variables to set for it.
        env: Option<Named<String>>,
        /// Whether it keeps nothing in memory between calls, so that it can be tuned. Left out, that is assumed
        /// only with a shuffle grouping.
        stateless: Option<bool>,
        /// How long one call may take before the process is restarted. To start it has at least 30s.
        timeout: Period = "30s",
        /// How often a record that ended the process is replayed by itself before it is a dead letter.
        retries: Count = "3",
    }
}

impl ComponentType for PythonBolt {
    fn plan(self, site: &mut Site) -> Option<()> {
        let place = self.path.place;
        let Some(path) = self.path.resolve(site.folder).and_then(|path| std::path::absolute(path).ok())
        else {
            return site.refuse(place, "cannot read its code from standard input", "name a `.py` file");
        };
        site.uses_file(Some(path.clone()), place, false);
        let words: [OsString; 5] =
            [self.python.into(), "-c".into(), RUNNER.into(), path.into(), self.function.into()];
        let program = Program::plan(site, Placed { value: words.into(), place }, self.env, self.timeout.0);
        if self.fields.value.0.is_empty() {
            return site.refuse(self.fields.place, "has no `fields`", "write `name: type` for each column");
        }
        let inputs = site.inputs()?;
        site.require_append_only(&inputs.shape)?;
        let (route, program) = (site.stateless_route(&inputs.shape)?, program?);
        let keeps_state = keeps_state(site, &route, self.stateless);

        let declared = Shape::new(types::declared(&self.fields.value));
        let shape = keeping_times(declared, std::slice::from_ref(&inputs.shape));
        let (input, output) = (Exchanged::new(inputs.shape.clone()), Exchanged::new(shape.clone()));
        let stage = Stage::new("python", move |opening| {
            let setup = Arc::new(Setup {
                launcher: Launcher::new(program, opening.context),
                wanted: (0..output.shape.width()).map(|column| opening.wants(0, column)).collect(),
                input,
                output,
                dead_letters: opening.dead_letters.clone(),
                probation: Probation::new(&opening.dead_letters),
                retries: self.retries.0.into(),
            });
            // A function that cannot be loaded is found before any sink is opened.
            let mut first = Executor::new(setup.clone());
            first.start(&mut Output::default())?;
            let first = Mutex::new(Some(first));
            Ok(move || first.lock().take().unwrap_or_else(|| Executor::new(setup.clone())))
        });
        // The child computes in the turn of one of the pool's threads, so `threads` bounds it like any other bolt.
        let stage = stage.with_traits(Traits { ordered: keeps_state, ..Traits::default() });
        let stage = stage.fed(&inputs.streams, route, inputs.shape.columns()).emits(shape, []);
        let scaling = if keeps_state { Scaling::AsStarted } else { Scaling::Threads };
        site.add(stage.can_fail(true).losing_places().scaled(scaling));
        Some(())
    }
}
