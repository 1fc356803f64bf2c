//! Follows a topology from one start to its end: its samples, its history, and the sidecar in this process.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use orientstream_components::Taps;
use orientstream_runtime::{Handle, Stop};
use orientstream_sidecar::Store;
use orientstream_spec::manifest::Secrets;
use orientstream_spec::{Description, Role, Running, Sample, Tunable, TuningMode};

use super::alarms::{FAILED, NO_SIDECAR, NOTICES_KEPT};
use super::charts::{TIERS, Tier, WEEK};
use super::{Hosted, Live};
use crate::api::{Access, Phase, Point, Totals};
use crate::clock::unix_seconds;
use crate::sidecar::{BETWEEN_TRIES, Link, attend};
use crate::web::access::Caller;

pub const SAMPLES_AT_HAND: usize = 5;
const SAMPLES_BETWEEN_PRUNES: u64 = 600;
const SAMPLES_WITHOUT_SIDECAR: u32 = 30;
/// Part of the stored format.
pub const LEARNING: &str = "learning";
/// Past each age, one report of the learners is kept for each such stretch, and in the end none. In seconds.
const LEARNING_THINNED: [(i64, Option<i64>); 3] = [(900, Some(300)), (86_400, Some(3600)), (WEEK, None)];

impl Hosted {
    /// Takes up what earlier servers stored of it.
    pub fn recall(self: &Arc<Self>) {
        let (hosted, now) = (self.clone(), unix_seconds());
        self.services.write_later(move |store| {
            let week = TIERS[2].read(store, &hosted.name, now - WEEK)?;
            let earlier = store.notices(&hosted.name, None, 0, NOTICES_KEPT as u32)?;
            let mut state = hosted.state.lock();
            state.charts.recall(week);
            earlier.into_iter().rev().for_each(|notice| state.notices.push_front(notice));
            Ok(())
        });
    }

    pub fn describe_as(&self, description: Description, secrets: Secrets, taps: Taps) {
        let mut state = self.state.lock();
        (state.description, state.secrets, state.taps) = (Some(Arc::new(description)), secrets, taps);
    }

    /// Makes a topology that has just started the one that requests reach.
    pub fn go_live(&self, handle: Box<dyn Running>, own: Option<Handle>) {
        let (samples, lease, recommendation, need, offered) = (VecDeque::new(), None, None, None, None);
        self.state.lock().live =
            Some(Live { handle, own, samples, taken: 0, lease, recommendation, need, offered });
        self.enter(Phase::Running, None);
        self.clear(FAILED, "it is running again");
    }

    /// Returns once the topology has ended.
    pub fn watch(self: &Arc<Self>, handle: Box<dyn Running>) {
        let (topology, ended) = (Arc::new(handle.describe()), Stop::default());
        let (mut tenant, mut untuned_for) = (self.services.commons.join(handle), 0);
        let sidecar = self.services.has_sidecar.then(|| {
            let (hosted, ended) = (self.clone(), ended.clone());
            std::thread::Builder::new().name("sidecar".into()).spawn(move || hosted.tune_until(&ended))
        });
        while let Some(sample) = tenant.sample() {
            let need = self.state.lock().live.as_ref().and_then(|live| live.need);
            // Workers have machines of their own.
            let offered = need.filter(|_| topology.partitions.is_none()).and_then(|need| tenant.claim(need));
            let (point, mut state) = (Point::of(&topology, &sample, unix_seconds()), self.state.lock());
            state.totals.add(&topology, &sample);
            let due = state.charts.add(point);
            let Some(live) = &mut state.live else { break };
            live.samples.push_back(sample.clone());
            live.samples.drain(..live.samples.len().saturating_sub(SAMPLES_AT_HAND));
            (live.taken, live.offered) = (live.taken + 1, offered);
            let (is_tuned, is_time_to_prune) = (
                live.holder().is_some() || self.redeploying.is_locked(),
                live.taken % SAMPLES_BETWEEN_PRUNES == 60,
            );
            drop(state);
            self.changed.notify_all();
            untuned_for = if is_tuned || topology.mode == TuningMode::Off || sample.only_optional {
                0
            } else {
                untuned_for + 1
            };
            if untuned_for == SAMPLES_WITHOUT_SIDECAR {
                self.drop_lease_if(|live| live.holder().is_none());
                self.raise(
                    NO_SIDECAR,
                    "no sidecar is tuning it, so it runs as it is; start `orientstream sidecar`",
                );
            }
            let topology = topology.clone();
            self.services.write_later(move |store| {
                store.add_sample(&topology, &sample)?;
                write_points(store, &topology.name, &due)?;
                if is_time_to_prune { prune(store, &topology.name) } else { Ok(()) }
            });
        }
        ended.request();
        self.wind_up();
        let _ = sidecar.map(|thread| thread.map(|thread| thread.join()));
    }

    fn wind_up(&self) {
        let open = {
            let (_last_word, mut state) = (self.redeploying.lock(), self.state.lock());
            state.live = None;
            state.charts.open_points()
        };
        self.changed.notify_all();
        self.clear_all_but(&[FAILED], "the topology has stopped");
        let name = self.name.clone();
        self.services.write_later(move |store| write_points(store, &name, &open));
        let _ = self.expire_recommendations();
    }

    fn tune_until(self: &Arc<Self>, ended: &Stop) {
        let (hosted, caller) =
            (self.clone(), Caller { name: "sidecar".into(), access: Access::Operator, address: None });
        let link: Link = Arc::new(move |message| hosted.serve_sidecar(&caller, message));
        loop {
            if catch_unwind(AssertUnwindSafe(|| attend(link.clone(), "embedded", &|| {}))).is_err() {
                self.notice(
                    "warning",
                    "the sidecar has failed, so the topology runs on as it is. Please report this",
                );
                return;
            }
            if !ended.sleep(BETWEEN_TRIES) {
                return;
            }
        }
    }
}

fn write_points(store: &Store, topology: &str, points: &[(Tier, Point)]) -> Result<(), String> {
    points.iter().try_for_each(|(tier, point)| tier.write(store, topology, point))
}

fn prune(store: &Store, topology: &str) -> Result<(), String> {
    let now = unix_seconds();
    store.prune(topology)?;
    TIERS.iter().try_for_each(|tier| tier.prune(store, topology, now))?;
    LEARNING_THINNED
        .iter()
        .try_for_each(|(age, stretch)| store.thin_entries(topology, LEARNING, now - age, *stretch))
}

impl Totals {
    fn add(&mut self, topology: &Description, sample: &Sample) {
        for (operator, measured) in topology.operators.iter().zip(&sample.operators) {
            match operator.role {
                Role::Reader => self.records_in += measured.total().records_in,
                Role::Sink => {
                    self.records_out += measured.total().records_in.saturating_sub(measured.dead_letters)
                }
                Role::Bolt => {}
            }
            self.dead_letters += measured.dead_letters;
            self.late_records += measured.late_records;
        }
        self.checkpoints += sample.checkpoints.completed;
    }
}
