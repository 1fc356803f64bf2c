//! What a component sees while it is planned, and how it adds itself to the topology.

use std::path::{Path, PathBuf};

use datafusion_common::DataFusionError;
use orientstream_runtime::Route;
use orientstream_spec::Bounds;
use orientstream_spec::manifest::{Component, Grouping, Parallelism, Place, Placed, Problems, suggest};

use super::graph::{Graph, Planned};
use super::{Options, Scaling, Stage, Stream};
use crate::bolts::unite;
use crate::input::Glob;
use crate::shape::Shape;
use crate::sql::describe_error;

/// Streams that all have one shape.
#[derive(Clone)]
pub struct Inputs {
    pub streams: Vec<Stream>,
    pub shape: Shape,
}

impl From<Stream> for Inputs {
    fn from(stream: Stream) -> Self {
        Self { shape: stream.shape.clone(), streams: vec![stream] }
    }
}

pub struct Site<'a> {
    pub component: &'a Component,
    /// The manifest's folder.
    pub folder: &'a Path,
    pub options: &'a Options,
    pub problems: &'a mut Problems,
    pub(super) graph: &'a mut Graph,
    /// What `from` names, or `None` if some of it could not be planned.
    pub(super) from: Option<Vec<(Placed<String>, Vec<Stream>)>>,
    /// Its streams by name. The main one is "".
    pub(super) named: Vec<(String, Vec<Stream>)>,
}

impl Site<'_> {
    /// Reports a problem. `message` follows the component's title.
    pub fn refuse<T>(&mut self, place: Place, message: &str, fix: &str) -> Option<T> {
        self.problems.add(place, format!("{} {message}", self.component.title()), fix);
        None
    }

    /// Notes something that does not keep the topology from running. `message` follows the component's title.
    pub fn warn(&mut self, place: Place, message: &str, fix: &str) {
        self.graph.warnings.add(place, format!("{} {message}", self.component.title()), fix);
    }

    /// Every component that starts a program must ask this first.
    pub fn starts_program(&mut self, place: Place) -> Option<()> {
        if self.options.confinement.as_ref().is_none_or(|it| it.may_start_programs) {
            return Some(());
        }
        self.refuse(
            place,
            "starts a program, which the server does not allow",
            "start it with `--allow-programs`",
        )
    }

    /// Reports SQL that DataFusion cannot plan.
    pub fn refuse_sql(&mut self, place: Place, error: &DataFusionError) {
        let message = format!("has SQL that cannot be used: {}", describe_error(error));
        self.refuse::<()>(
            place,
            &message,
            "check the names and types in it; `explain` shows each stream's fields",
        );
    }

    /// Everything that `from` names, with fields united by name.
    pub fn inputs(&mut self) -> Option<Inputs> {
        let from = self.from.clone()?;
        let inputs = unite(self, &from)?;
        self.marked(inputs)
    }

    /// Each input that `from` names, with its name.
    pub fn each_input(&self) -> Option<Vec<(Placed<String>, Inputs)>> {
        let one = |(name, streams): (Placed<String>, Vec<Stream>)| {
            Some((name, Inputs { shape: streams.first()?.shape.clone(), streams }))
        };
        self.from.clone()?.into_iter().map(one).collect()
    }

    /// Reports a builder's error, which is its cause and then, after a semicolon, its fix.
    pub fn or_refuse<T>(&mut self, place: Place, built: Result<T, DataFusionError>) -> Option<T> {
        let error = match built {
            Ok(built) => return Some(built),
            Err(error) => describe_error(&error),
        };
        let (cause, fix) = error.rsplit_once("; ").unwrap_or((&error, "check the names and types in it"));
        self.refuse(place, &format!("cannot be run: {cause}"), fix)
    }

    /// Refuses any `grouping`, for a component whose state is divided by its `key`.
    pub fn refuse_grouping(&mut self, key: &str) -> Option<()> {
        let Some(written) = &self.component.common.grouping else { return Some(()) };
        self.refuse(written.place, &format!("is always grouped by its {key}"), "leave `grouping` out")
    }

    /// The column of `shape` called `name`. `verb` says what the component does with it: "groups by".
    pub fn column(&mut self, shape: &Shape, name: &Placed<String>, verb: &str) -> Option<usize> {
        shape.find(&name.value).or_else(|| {
            let from = self.component.common.from.iter().flatten().map(|from| format!("`{}`", from.value));
            let source = Some(from.collect::<Vec<_>>().join(" or ")).filter(|from| !from.is_empty());
            let message =
                format!("{verb} `{}`, which {} does not emit", name.value, source.as_deref().unwrap_or("it"));
            self.refuse(name.place, &message, &suggest("it emits", &name.value, shape.names()))
        })
    }

    /// Like [`Site::column`] for several, each of which must be usable as a key.
    pub fn key_columns(&mut self, shape: &Shape, names: &[Placed<String>], verb: &str) -> Option<Vec<usize>> {
        let find = |name: &Placed<String>| match self.column(shape, name, verb)? {
            column if shape.data_type(column).is_nested() => {
                let message = format!("{verb} `{}`, which is a list or has fields of its own", name.value);
                self.refuse(name.place, &message, "pick the values out of it with a `select` bolt first")
            }
            column => Some(column),
        };
        names.iter().map(find).collect::<Vec<_>>().into_iter().collect()
    }

    /// The grouping that the manifest names, if it names one.
    pub fn written_route(&mut self, shape: &Shape) -> Option<Option<Placed<Route>>> {
        let Some(Placed { value: grouping, place }) = &self.component.common.grouping else {
            return Some(None);
        };
        let value = match grouping {
            Grouping::Shuffle => Route::Shuffle,
            Grouping::Global => Route::Global,
            Grouping::Fields(names) => Route::Fields(self.key_columns(shape, names, "is grouped by")?),
            Grouping::PartialKey(names) => {
                Route::PartialKey(self.key_columns(shape, names, "is grouped by")?)
            }
            Grouping::All if self.parallelism().bounds(u32::MAX).is_pinned() => Route::All,
            Grouping::All => {
                let message = "gives each executor every record, so tuning it would change its results";
                return self.refuse(*place, message, "pin it with `parallelism: N`");
            }
            Grouping::Direct(name) => match self.column(shape, name, "is directed by")? {
                column if shape.data_type(column).is_integer() => Route::Direct(column),
                _ => {
                    return self.refuse(
                        name.place,
                        "is directed by a field that is no integer",
                        "name an int32 or int64 field",
                    );
                }
            },
        };
        Some(Some(Placed { value, place: *place }))
    }

    /// The route for a stage with no keyed state. An updating stream keeps each key's rows together.
    pub fn stateless_route(&mut self, shape: &Shape) -> Option<Route> {
        match (self.written_route(shape)?, &shape.key) {
            (None, _) => Some(natural_route(shape)),
            (Some(Placed { value: route @ Route::Global, .. }), _)
            | (Some(Placed { value: route, .. }), None) => Some(route),
            (Some(Placed { value: Route::Fields(by), .. }), Some(key))
                if by.iter().all(|it| key.contains(it)) =>
            {
                Some(Route::Fields(by))
            }
            (Some(Placed { place, .. }), Some(_)) => {
                let message = "reads an updating stream, and this grouping could reorder a key's updates";
                self.refuse(place, message, "leave `grouping` out, or group by the stream's key fields")
            }
        }
    }

    /// Refuses an updating stream, for a component that cannot take a row back.
    pub fn require_append_only(&mut self, shape: &Shape) -> Option<()> {
        if shape.key.is_none() {
            return Some(());
        }
        let message = "reads an updating stream, and cannot take back what it made of an earlier row";
        self.refuse(self.component.id.place, message, "put it before the aggregate")
    }

    /// Whether all records of `inputs` come from the same spout, through no stage that has state or loses their places.
    pub fn follows_one_spout(&self, inputs: &Inputs) -> bool {
        let mut upstream = vec![false; self.graph.stages.len()];
        inputs.streams.iter().for_each(|stream| upstream[stream.stage] = true);
        let mut readers = 0;
        for (index, Planned { stage, .. }) in self.graph.stages.iter().enumerate().rev() {
            if upstream[index] {
                if stage.stateful || stage.loses_places {
                    return false;
                }
                readers += usize::from(stage.feeds.is_empty());
                stage.feeds.iter().for_each(|feed| upstream[feed.stream.stage] = true);
            }
        }
        readers == 1
    }

    fn parallelism(&self) -> Parallelism {
        self.component.common.parallelism.as_ref().map_or(Parallelism::TUNED, |written| written.value)
    }

    fn executor_limit(&self, routes: &[Route]) -> u32 {
        let by_key = routes.iter().any(|route| matches!(route, Route::Fields(_)));
        if by_key { self.graph.key_groups } else { u32::MAX }
    }

    /// The executors that a stage of this component gets, if its inputs have `routes`.
    pub fn bounds(&self, scaling: Scaling, routes: &[Route]) -> Bounds {
        let up_to = |executors: u32| self.parallelism().bounds(executors.min(self.executor_limit(routes)));
        match scaling {
            _ if !routes.is_empty() && routes.iter().all(|route| *route == Route::Global) => {
                Bounds::pinned(1)
            }
            Scaling::Single => Bounds::pinned(1),
            Scaling::AsStarted => Bounds::pinned(up_to(1).start),
            Scaling::Threads => up_to(self.graph.threads),
            Scaling::ThreadsOr(executors) => up_to(self.graph.threads.max(executors)),
            Scaling::UpTo(executors) => up_to(executors),
        }
    }

    /// Adds a stage and returns its main stream. The last stage added gives the component's main stream.
    pub fn add(&mut self, mut stage: Stage) -> Stream {
        let routes: Vec<Route> = stage.feeds.iter().map(|feed| feed.route.clone()).collect();
        let (bounds, most) = (self.bounds(stage.scaling, &routes), self.executor_limit(&routes));
        if let Some(written) = self.component.common.parallelism.as_ref().filter(|_| bounds.max > most) {
            let message = format!("may have {} executors, but its keys fall into {most} groups", bounds.max);
            self.refuse::<()>(written.place, &message, "lower its parallelism, or raise `key_groups`");
        }
        // Updates to one key must be applied in the order in which they were made.
        stage.traits.ordered |= stage.feeds.iter().any(|feed| feed.stream.shape.key.is_some());
        let component = self.component.id.value.clone();
        let base = stage.part.as_ref().map_or(component.clone(), |part| format!("{component}/{part}"));
        let id = self.graph.unused_id(&base);
        let main =
            Stream { stage: self.graph.stages.len(), number: 0, shape: stage.outlets[0].shape.clone() };
        self.graph.stages.push(Planned {
            id,
            component,
            section: self.component.section,
            bounds,
            stage,
            does: None,
        });
        self.publish("", main.clone());
        main
    }

    /// Another stream of the stage whose main stream is `main`.
    pub fn sibling(&self, main: &Stream, number: usize) -> Stream {
        Stream {
            stage: main.stage,
            number,
            shape: self.graph.stages[main.stage].stage.outlets[number].shape.clone(),
        }
    }

    /// Lets other components read `stream` as `id.name`.
    pub fn publish(&mut self, name: &str, stream: Stream) {
        self.named.retain(|(other, _)| other != name);
        self.named.push((name.to_owned(), vec![stream]));
    }

    /// Reports the problem if any bolt turns out to keep state. `message` follows the component's title.
    pub fn needs_stateless_topology(&mut self, place: Place, message: &str, fix: &str) {
        self.graph.problems_if_stateful.add(place, format!("{} {message}", self.component.title()), fix);
    }

    /// Says that the component reads or writes a file, or for `None` a standard stream.
    pub fn uses_file(&mut self, path: Option<PathBuf>, place: Place, writes: bool) {
        if path.is_none() && !writes && self.options.confinement.is_some() {
            self.refuse::<()>(place, "reads standard input, which a server does not have", "give it a file");
        }
        self.note_file(path.as_deref());
        self.graph.files.add(self.component.title(), path, place, writes);
    }

    /// Says that the component reads what `glob` matches, which for now is `matches`.
    pub fn reads_glob(&mut self, glob: Glob, matches: Vec<PathBuf>, place: Place) {
        self.graph.files.add_glob(self.component.title(), glob, matches, place);
    }
}

/// The route that is right for a stateless stage when the manifest names none.
pub fn natural_route(shape: &Shape) -> Route {
    match &shape.key {
        None => Route::Shuffle,
        Some(key) if key.is_empty() => Route::Global,
        Some(key) => Route::Fields(key.clone()),
    }
}
