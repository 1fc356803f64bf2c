//! A user's bolt with state and timers for each key.

mod executor;
mod group;
mod state;

use std::sync::Arc;

use orientstream_runtime::{Route, Traits};
use orientstream_spec::manifest::Placed;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::executor::{Executor, Keying};
pub use self::state::State;
use super::bolt::Shared;
use super::fields::{Reading, shape_of};
use super::setup::Maker;
use super::{Record, Result, Setup};
use crate::facets;
use crate::plan::{Site, Stage};
use crate::registry::kind_of;
use crate::time::wall_clock;

/// Keeps a value and timers for each key. They are checkpointed, and move with the key when the bolt is rescaled.
/// Nothing else does, which is why its methods take `&self`.
pub trait KeyedBolt: Sized + Send + 'static {
    /// The fields of its input that it is grouped by. With `()` all records have one key. A null in a field that is
    /// no `Option` makes the record a dead letter.
    type Key: Record;
    /// The fields that it reads. Its input may have more.
    type In: Record;
    /// The fields that it emits.
    type Out: Record;
    /// It is stored with the names of its fields, so a later build may add one that has `#[serde(default)]`.
    type State: Serialize + DeserializeOwned + Send + 'static;

    /// Reads its keys. It is called to check a manifest and then for each executor, so it should connect to nothing.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// Takes a key's records in the order of their source. If it fails, what it has pushed for this record is dropped,
    /// and what it has done to `state` stays.
    fn process(&self, record: Self::In, state: &mut State<Self::State>, out: &mut Vec<Self::Out>) -> Result;

    /// One of the key's timers is due. When the input ends, it is called once for each key that has any: see
    /// [`State::input_has_ended`].
    fn timer(&self, _key: Self::Key, _state: &mut State<Self::State>, _out: &mut Vec<Self::Out>) -> Result {
        Ok(())
    }
}

pub fn plan<B: KeyedBolt>(site: &mut Site) -> Option<()> {
    let (made, inputs) = (Maker::plan(site, B::new, &[]), site.inputs()?);
    let (input, place) = (inputs.shape.clone(), site.component.id.place);
    site.require_append_only(&input)?;
    site.refuse_grouping("key")?;
    let (reading, _) = (Reading::plan(site, &input), Reading::<B::Key>::plan(site, &input)?);
    let names = B::Key::fields().into_iter().map(|(name, _)| Placed { value: name.to_owned(), place });
    let key = site.key_columns(&input, &Vec::from_iter(names), "is keyed by")?;
    let ((maker, _), reading, kind) = (made?, reading?, kind_of(site));
    let facets = vec![("type", kind.to_owned()), ("key", facets::fields(&input, key.iter().copied()))];
    let route = if key.is_empty() { Route::Global } else { Route::Fields(key.clone()) };
    let (reads, tuned, has_event_time) = (reading.columns.clone(), maker.clone(), !input.times.is_empty());
    let stage = Stage::new(kind, move |opening| {
        let shared = Shared { maker, reading, input, dead_letters: opening.dead_letters.clone() };
        // One executor has a global key, and it owns group 0.
        let groups = if key.is_empty() { 1 } else { opening.context.key_groups };
        let (tracks, clock) = (opening.context.keeping.is_some(), Box::new(wall_clock));
        let keying = Arc::new(Keying { shared, key, groups, tracks, has_event_time, clock });
        Ok(move || Executor::<B>::new(keying.clone()))
    });
    let stage = tuned.tune(stage.stateful(), Traits { event_time: has_event_time, ..Traits::default() });
    site.add(
        stage
            .fed(&inputs.streams, route, reads)
            .emits(shape_of::<B::Out>(), [])
            .losing_places()
            .keeps(|_| facets),
    );
    Some(())
}
