//! What can be read of a topology. The summary and the status come from memory alone.

use std::time::Duration;

use orientstream_sidecar::{SAMPLES_RELEARNED, StoredDecision, WhatIf};
use orientstream_spec::manifest::{Secrets, suggest};
use orientstream_spec::units::{parse_duration, parse_rate};
use orientstream_spec::{ExecutorSample, OperatorDescription, Role, Routing};
use serde_json::Value;

use super::alarms::cut_short;
use super::charts::{FINEST_SECONDS, TIERS, WEEK};
use super::watching::LEARNING;
use super::{Hosted, Live, State};
use crate::api::{
    DeadLetter, Decisions, Errors, Models, OperatorStatus, Question, Refusal, Series, Status, Summary, Tapped,
};
use crate::clock::unix_seconds;
use crate::files::last_dead_letters;

const RECENT_RATES: usize = 60;
const MOST_REDEPLOYS_DRAWN: u32 = 1000;
const TAP_PATIENCE: Duration = Duration::from_secs(2);
const TROUBLES: [&str; 3] = ["alarm", "cleared", "warning"];

impl Hosted {
    pub fn summary(&self) -> Summary {
        self.summarise(&self.state.lock())
    }

    fn summarise(&self, state: &State) -> Summary {
        let (topology, live, week) = (state.description.as_deref(), state.live.as_ref(), state.charts.week());
        let seconds = state.charts.seconds.iter().filter(|_| live.is_some_and(|live| live.taken > 0));
        let mut recent_rates =
            Vec::from_iter(seconds.clone().rev().take(RECENT_RATES).map(|it| it.rate.round()));
        recent_rates.reverse();
        Summary {
            name: self.name.clone(),
            state: state.phase,
            since: state.since,
            failure: state.failure.clone(),
            slo: topology.map(|it| it.slo),
            mode: topology.map(|it| it.mode),
            cost_basis: topology.map(|it| it.cost.basis),
            now: seconds.rev().copied().next(),
            week,
            saving: week.map(|it| (1.0 - it.reserved_cost / it.peak_reserved_cost).max(0.0)),
            recent_rates,
            alarms: state.alarms.values().cloned().collect(),
            recommendation: live
                .filter(|live| live.holder().is_some())
                .and_then(|live| live.recommendation.clone()),
            held_seconds: state.held_seconds(),
            sidecar: live.and_then(Live::holder).map(str::to_owned),
        }
    }

    pub fn status(&self) -> Status {
        let (store_outage, state) = (self.services.store_outage(), self.state.lock());
        let described = state.description.iter().flat_map(|topology| topology.operators.iter().enumerate());
        let operators =
            Vec::from_iter(described.map(|(at, it)| operator_status(it, at, state.live.as_ref())));
        let working = operators.iter().filter(|it| it.description.role != Role::Reader && it.busy > 0.0);
        let bottleneck = working.max_by(|a, b| a.busy.total_cmp(&b.busy)).map(|it| it.description.id.clone());
        Status {
            summary: self.summarise(&state),
            configuration: state.live.as_ref().map(|live| live.handle.configuration()),
            workers: state
                .live
                .iter()
                .flat_map(|live| live.samples.back())
                .flat_map(|it| it.workers.clone())
                .collect(),
            partitions: state.description.as_ref().and_then(|topology| topology.partitions),
            operators,
            bottleneck,
            streams: state.taps.names(),
            totals: state.totals,
            store_outage,
        }
    }

    pub fn series(&self, seconds: u32) -> Result<Series, Refusal> {
        let (store, span) = (&self.services.store, i64::from(seconds).min(TIERS[2].span));
        let since = unix_seconds() - span;
        if span > FINEST_SECONDS as i64 {
            let tier = TIERS.into_iter().find(|tier| span <= tier.span).unwrap_or(TIERS[2]);
            let points = tier.read(store, &self.name, since).map_err(Refusal::unavailable)?;
            let redeploys = store.notices(&self.name, Some("redeployed"), since, MOST_REDEPLOYS_DRAWN);
            return Ok(Series {
                step_seconds: tier.step as u32,
                points,
                redeploys: redeploys.map_err(Refusal::unavailable)?,
            });
        }
        let state = self.state.lock();
        let own = Vec::from_iter(state.charts.seconds.iter().filter(|it| it.at >= since).copied());
        let redeploys =
            state.notices.iter().filter(|it| it.kind == "redeployed" && it.at >= since).cloned().collect();
        let first_own = state.charts.seconds.front().map_or(i64::MAX, |point| point.at);
        drop(state);
        // What an earlier server saw, if the store can tell.
        let asks = first_own > since && self.services.store_outage().is_none();
        let mut points =
            asks.then(|| TIERS[0].read(store, &self.name, since).ok()).flatten().unwrap_or_default();
        points.retain(|point| point.at < first_own);
        let step_seconds = if points.is_empty() { 1 } else { TIERS[0].step as u32 };
        points.extend(own);
        Ok(Series { step_seconds, points, redeploys })
    }

    pub fn errors(&self, limit: usize) -> Result<Errors, Refusal> {
        let state = self.state.lock();
        let mut notices =
            Vec::from_iter(state.notices.iter().filter(|it| TROUBLES.contains(&&*it.kind)).cloned());
        notices.drain(..notices.len().saturating_sub(limit));
        let secrets = state.secrets.clone();
        drop(state);
        let letters = self.folder.as_ref().map(|folder| last_dead_letters(folder, limit)).transpose();
        let letters = letters
            .map_err(|error| Refusal::unavailable(format!("cannot read the dead letters: {error}")))?;
        let masked =
            |it: DeadLetter| DeadLetter { record: cut_short(secrets.mask(&cut_long(it.record))), ..it };
        Ok(Errors { notices, dead_letters: letters.into_iter().flatten().map(masked).collect() })
    }

    pub fn tap(&self, stream: &str, limit: usize) -> Result<Tapped, Refusal> {
        self.running()?;
        let (taps, secrets) = {
            let state = self.state.lock();
            (state.taps.clone(), state.secrets.clone())
        };
        let records = taps.take(stream, limit, TAP_PATIENCE).ok_or_else(|| {
            let fix = match Vec::from_iter(taps.names()) {
                none if none.is_empty() => {
                    "Only those of one process can be, and not those of workers".to_owned()
                }
                names => suggest("These can be", stream, names),
            };
            Refusal::missing(format!("`{}` has no stream `{stream}` that can be tapped. {fix}", self.name))
        })?;
        Ok(Tapped { records: records.into_iter().map(|record| mask_json(record, &secrets)).collect() })
    }

    pub fn decisions(&self, limit: u32) -> Result<Decisions, Refusal> {
        let decisions =
            self.services.store.decisions(&self.name, i64::MAX, limit).map_err(Refusal::unavailable)?;
        Ok(Decisions {
            topology: self.name.clone(),
            held_seconds: self.state.lock().held_seconds(),
            decisions,
        })
    }

    pub fn decision(&self, id: i64) -> Result<StoredDecision, Refusal> {
        let found = self.services.store.decision(&self.name, id).map_err(Refusal::unavailable)?;
        found.ok_or_else(|| Refusal::missing(format!("`{}` has no decision {id}", self.name)))
    }

    pub fn models(&self) -> Result<Models, Refusal> {
        let (store, since) = (&self.services.store, unix_seconds() - WEEK);
        let read = || {
            Ok(Models {
                versions: store.models(&self.name)?,
                learning: store.entries(&self.name, LEARNING, since)?,
            })
        };
        read().map_err(|why: String| Refusal::unavailable(why))
    }

    pub fn what_if(&self, Question { rate, latency }: &Question) -> Result<WhatIf, Refusal> {
        let (handle, topology) = self.running()?;
        let samples =
            self.services.store.recent_samples(&topology, SAMPLES_RELEARNED).map_err(Refusal::unavailable)?;
        let latest = &samples[samples.len().saturating_sub(super::watching::SAMPLES_AT_HAND)..];
        let present = latest.iter().map(|it| it.rate()).sum::<f64>() / latest.len().max(1) as f64;
        let asked =
            rate.as_deref().map_or(Some(present), |text| match text.trim().strip_suffix(['x', '×']) {
                Some(factor) => factor
                    .trim()
                    .parse()
                    .ok()
                    .filter(|it| (0.0..=1e6).contains(it))
                    .map(|it: f64| it * present),
                None => parse_rate(text),
            });
        let asked = asked.ok_or_else(|| {
            Refusal::invalid("write `rate` as a rate such as 800/s, or a multiple such as 2x")
        })?;
        let slo = latency.as_deref().map_or(Some(topology.slo.latency_seconds), |text| {
            parse_duration(text).map(|it| it.as_secs_f64()).filter(|seconds| *seconds >= 1e-3)
        });
        let slo = slo
            .ok_or_else(|| Refusal::invalid("write `latency` as a duration of 1ms or more, such as 200ms"))?;
        WhatIf::ask((*topology).clone(), samples, &handle.configuration(), asked, slo)
            .ok_or_else(|| Refusal::conflict("it has processed nothing lately, so its costs are not known"))
    }
}

/// Masking is slow on a long text, and a secret at the cut is still found.
fn cut_long(record: String) -> String {
    record.chars().take(16_384).collect()
}

/// A secret may be escaped in the text, so it is looked for in each string, and then in what is not one.
fn mask_json(record: String, secrets: &Secrets) -> String {
    fn visit(value: &mut Value, secrets: &Secrets) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, secrets)),
            Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, secrets)),
            other => {
                let text = other.as_str().map_or_else(|| other.to_string(), str::to_owned);
                *other = Some(secrets.mask(&text))
                    .filter(|masked| *masked != text)
                    .map_or(other.take(), Value::from);
            }
        }
    }
    let Ok(plain) = serde_json::from_str::<Value>(&record) else { return secrets.mask(&record) };
    let mut masked = plain.clone();
    visit(&mut masked, secrets);
    if masked == plain { record } else { masked.to_string() }
}

fn operator_status(description: &OperatorDescription, at: usize, live: Option<&Live>) -> OperatorStatus {
    let (mut sum, mut seconds, mut busy, mut blocked) = (ExecutorSample::default(), 1e-9, 0.0, 0.0);
    for sample in live.iter().flat_map(|live| &live.samples) {
        let (measured, total) = (&sample.operators[at], sample.operators[at].total());
        let executors = measured.executors.len().max(1) as f64;
        busy += match description.routing {
            Routing::Keyed => measured.executors.iter().map(|it| it.busy_seconds).fold(0.0, f64::max),
            Routing::Shared | Routing::Broadcast => total.busy_seconds / executors,
        };
        (seconds, blocked) = (seconds + sample.period_seconds, blocked + total.blocked_seconds / executors);
        sum.add(&total);
    }
    let latest = live.and_then(|live| live.samples.back()).map(|sample| &sample.operators[at]);
    OperatorStatus {
        description: description.clone(),
        executors: live.map_or(0, |live| live.handle.configuration().parallelism[&description.id]),
        rate_in: sum.records_in as f64 / seconds,
        rate_out: sum.records_out as f64 / seconds,
        busy: (busy / seconds).min(1.0),
        blocked: (blocked / seconds).min(1.0),
        cores: sum.cpu_seconds / seconds,
        queued_records: latest.map_or(0, |it| it.queued_records),
        state_bytes: latest.map_or(0, |it| it.total().state_bytes),
    }
}
