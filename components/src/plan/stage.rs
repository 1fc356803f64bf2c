//! One operator as a component plans it: what it reads, what it emits, and how to open it.

use orientstream_runtime::{Bolt, Context, Division, Failure, MakeBolt, Route, Spout, Traits};

use crate::dead_letters::{DeadLetters, Log, errors_shape};
use crate::places::Places;
use crate::shape::{FIRST_FIELD, PLACE, RAW, Shape};

/// An output of a planned stage.
#[derive(Clone, Debug)]
pub struct Stream {
    pub(super) stage: usize,
    pub(super) number: usize,
    pub shape: Shape,
}

/// A stage's view of one stream that it consumes.
#[derive(Clone)]
pub struct Feed {
    pub(super) stream: Stream,
    pub(super) route: Route,
    pub(super) reads: Vec<usize>,
    /// Which call of [`Stage::fed`] added it.
    pub(super) side: usize,
}

/// An output column, and an input column that it needs.
pub type Need = (usize, usize);

pub(super) struct Outlet {
    pub name: String,
    pub shape: Shape,
    /// Each for one side, or for all.
    pub needs: Vec<(Option<usize>, Need)>,
}

impl Outlet {
    fn new(name: &str, shape: Shape, needs: impl IntoIterator<Item = Need>) -> Self {
        Self { name: name.to_owned(), shape, needs: needs.into_iter().map(|need| (None, need)).collect() }
    }
}

/// What a stage learns once the whole topology is planned and starts.
pub struct Opening<'a> {
    pub context: &'a Context,
    /// For each stream and column, whether anything reads it. An unread stream has no entries.
    pub wanted: Vec<Vec<bool>>,
    /// For each other region that runs this stage on every record, what is wanted of its main stream there.
    pub elsewhere: Vec<Vec<bool>>,
    pub dead_letters: DeadLetters,
    /// Where late records go when nothing reads them.
    pub late_log: Log,
    pub places: Places,
}

impl Opening<'_> {
    pub fn wants(&self, stream: usize, column: usize) -> bool {
        self.wanted[stream].get(column).is_some_and(|wanted| *wanted)
    }
}

type Open<T> = Box<dyn FnOnce(&Opening) -> Result<T, Failure> + Send>;

type Facets = Box<dyn FnOnce(&[Vec<bool>]) -> Vec<(&'static str, String)> + Send>;

pub(super) enum Work {
    Reader(Open<Box<dyn Spout>>),
    Bolt(Open<MakeBolt>),
}

/// The most executors that a stage has when the manifest does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// One for each thread.
    Threads,
    UpTo(u32),
    /// One for each thread, or this many if that is more.
    ThreadsOr(u32),
    /// Always as many as it starts with, whatever bounds the manifest gives.
    AsStarted,
    /// Exactly one, whatever the manifest says.
    Single,
}

pub struct Stage {
    pub(super) kind: &'static str,
    pub(super) part: Option<String>,
    pub(super) feeds: Vec<Feed>,
    /// The main stream, the errors, and any others.
    pub(super) outlets: Vec<Outlet>,
    pub(super) can_fail: bool,
    pub(super) stateful: bool,
    pub(super) loses_places: bool,
    pub(super) facets: Option<Facets>,
    pub(super) division: Division,
    pub(super) work: Work,
    pub traits: Traits,
    pub scaling: Scaling,
}

impl Stage {
    fn with(kind: &'static str, work: Work) -> Self {
        let outlets = vec![Outlet::new("", Shape::new([]), []), Outlet::new("errors", errors_shape(), [])];
        let (traits, scaling) = (Traits::default(), Scaling::Threads);
        Self {
            kind,
            part: None,
            feeds: Vec::new(),
            outlets,
            can_fail: false,
            stateful: false,
            loses_places: false,
            facets: None,
            division: Division::default(),
            work,
            traits,
            scaling,
        }
    }

    /// The stage that reads a source, and emits blocks made by [`raw_block`](crate::places::raw_block).
    pub fn reader<S: Spout + 'static>(
        open: impl FnOnce(&Opening) -> Result<S, Failure> + Send + 'static,
    ) -> Self {
        let open: Open<Box<dyn Spout>> = Box::new(|opening| Ok(Box::new(open(opening)?)));
        Self::with("read", Work::Reader(open)).part("read").scaled(Scaling::Single)
    }

    /// `open` runs once at the start, and what it returns makes each executor's bolt.
    pub fn new<B, Make>(
        kind: &'static str,
        open: impl FnOnce(&Opening) -> Result<Make, Failure> + Send + 'static,
    ) -> Self
    where
        B: Bolt + 'static,
        Make: Fn() -> B + Send + Sync + 'static,
    {
        Self::with(
            kind,
            Work::Bolt(Box::new(|opening| {
                let make = open(opening)?;
                Ok(Box::new(move || Box::new(make())))
            })),
        )
    }

    /// A stage whose executors are copies of the bolt that `open` returns.
    pub fn cloning<B: Bolt + Clone + Sync + 'static>(
        kind: &'static str,
        open: impl FnOnce(&Opening) -> Result<B, Failure> + Send + 'static,
    ) -> Self {
        Self::new(kind, |opening| open(opening).map(|bolt| move || bolt.clone()))
    }

    /// Names it `id/part`. A component's main stage has the plain id.
    pub fn part(mut self, part: &str) -> Self {
        self.part = Some(part.to_owned());
        self
    }

    pub fn scaled(mut self, scaling: Scaling) -> Self {
        self.scaling = scaling;
        self
    }

    pub fn with_traits(mut self, traits: Traits) -> Self {
        self.traits = Traits { ordered: traits.ordered || self.stateful, ..traits };
        self
    }

    /// Adds inputs, numbered on from the earlier ones. They are one *side*, of which it always reads the columns in `reads`.
    pub fn fed(mut self, streams: &[Stream], route: Route, reads: impl IntoIterator<Item = usize>) -> Self {
        let mut reads: Vec<usize> = reads.into_iter().collect();
        match &route {
            Route::Fields(columns) | Route::PartialKey(columns) => reads.extend(columns),
            Route::Direct(column) => reads.push(*column),
            Route::Shuffle | Route::All | Route::Global => {}
        }
        let side = self.feeds.last().map_or(0, |last| last.side + 1);
        let feed = |stream: &Stream| Feed {
            stream: stream.clone(),
            route: route.clone(),
            reads: reads.clone(),
            side,
        };
        self.feeds.extend(streams.iter().map(feed));
        self
    }

    /// Sets the main stream.
    pub fn emits(mut self, shape: Shape, needs: impl IntoIterator<Item = Need>) -> Self {
        self.outlets[0] = Outlet::new("", shape, needs);
        self
    }

    /// Adds needs of the main stream that hold for one side alone. Call it after `emits`.
    pub fn needing(self, side: usize, needs: impl IntoIterator<Item = Need>) -> Self {
        self.needing_on(0, side, needs)
    }

    /// Like [`Stage::needing`], for the stream with this number.
    pub fn needing_on(mut self, stream: usize, side: usize, needs: impl IntoIterator<Item = Need>) -> Self {
        self.outlets[stream].needs.extend(needs.into_iter().map(|need| (Some(side), need)));
        self
    }

    /// Adds a stream. The first one added has the number 2.
    pub fn also_emits(mut self, name: &str, shape: Shape, needs: impl IntoIterator<Item = Need>) -> Self {
        self.outlets.push(Outlet::new(name, shape, needs));
        self
    }

    /// Says that it keeps state by key group, and so needs its blocks in order.
    pub fn stateful(mut self) -> Self {
        (self.stateful, self.traits.ordered) = (true, true);
        self
    }

    /// Says that it cannot tell which input row each of its rows comes from.
    pub fn losing_places(mut self) -> Self {
        self.loses_places = true;
        self
    }

    /// Says that it leaves something in checkpoints, and names all that this depends on, such as its `key`.
    /// `facets` gets [`Opening::wanted`]. Their text is stored, compared when resuming and shown to the user,
    /// so it must not change with a release or with an edit that leaves the state right.
    pub fn keeps(
        mut self,
        facets: impl FnOnce(&[Vec<bool>]) -> Vec<(&'static str, String)> + Send + 'static,
    ) -> Self {
        self.facets = Some(Box::new(facets));
        self
    }

    /// For one that `keeps` something which does not go by key group.
    pub fn divided(mut self, division: Division) -> Self {
        self.division = division;
        self
    }

    /// Says whether a record can fail here, so that its place and bytes must come along.
    pub fn can_fail(mut self, can_fail: bool) -> Self {
        self.can_fail = can_fail;
        self
    }

    /// The columns of a feed that it reads or passes on, if `wanted` is what is read of its own streams.
    pub(super) fn needs(&self, feed: &Feed, wanted: &[Vec<bool>]) -> Vec<usize> {
        let origin = if self.can_fail { &[PLACE, RAW][..] } else { &[] };
        let passed = self.outlets.iter().zip(wanted).flat_map(|(outlet, wanted)| {
            let needs = outlet.needs.iter().filter(|(side, (output, _))| {
                side.is_none_or(|side| side == feed.side) && wanted.get(*output) == Some(&true)
            });
            needs.map(|(_, (_, input))| input)
        });
        feed.reads.iter().chain(origin).chain(passed).copied().collect()
    }
}

/// The needs of a stream that passes on every column of `shape` where it stands.
pub fn passing_all(shape: &Shape) -> impl Iterator<Item = Need> + use<> {
    (0..shape.width()).map(|column| (column, column))
}

/// The needs of a stream whose rows each come from one input row.
pub fn passing_origin() -> impl Iterator<Item = Need> {
    (0..FIRST_FIELD).map(|column| (column, column))
}
