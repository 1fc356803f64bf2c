//! Every policy on every load, for traffic monitoring on a simulated machine of 16 cores,
//! which is about what its one reader can feed.

use orientstream_components::read_trace;
use orientstream_sidecar::simulator::Trace;

use super::arena::{Moment, Score};
use super::contest::{CLAIRVOYANT, Contest, Entry, FIXED, FLINK, MOST_PERCENT_OUTSIDE, OURS, Standings};
use super::{calibrate, shapes};
use crate::Scale;
use crate::chart::{self, COLOURS, Panel};
use crate::endless::WORKLOADS;
use crate::support::shared_data;
use crate::table::Figure;

const WEEK_SECONDS: u64 = 7 * 86_400;
/// A load's peak is this share of the most that the machine can take.
const PEAK: f64 = 0.75;
/// Each with the seconds that a row lasts.
const TRACES: [(&str, &str, f64); 3] = [
    ("taxi", "nyc_taxi", 1800.0),
    ("wikipedia", "wiki_en_5min", 300.0),
    ("tweets", "twitter_volume_aapl", 300.0),
];
/// Of that peak.
const STEADY_SHARES: [f64; 5] = [1.0, 0.8, 0.6, 0.4, 0.2];
const PLOTTED: [&str; 4] = [OURS, FLINK[0], FLINK[3], CLAIRVOYANT];

pub fn simulated(scale: Scale) -> Vec<Figure> {
    let contest =
        Contest::new(calibrate(&WORKLOADS[0].set_up(), &["--cores=16", "--memory=16GiB", "--cost=reserved"]));
    let mut loads =
        vec![("steps", shapes::steps()), ("ramps", shapes::ramps()), ("spikes", shapes::spikes())];
    for (name, file, seconds) in TRACES {
        let rows = shared_data(&format!("load-traces/{file}.csv")).map(|path| read_trace(&path).unwrap());
        let trace = rows.map(|rows| Trace(rows.iter().map(|row| (seconds, row.load)).collect()));
        loads.extend(trace.map(|trace| (name, trace.first(scale.of(WEEK_SECONDS) as f64))));
    }
    let mut figures = Vec::new();
    for (name, trace) in loads {
        let standings = contest.run(&trace.scaled(PEAK * contest.ladder.top_rate() / trace.peak()));
        print(name, &standings);
        draw(name, &contest, &standings);
        figures.extend(judge(name, &standings));
    }
    let after_settling = STEADY_SHARES.map(|share| {
        let steady = Trace(vec![(2.0 * 3600.0, share * PEAK * contest.ladder.top_rate())]);
        let [settling, whole] =
            [&steady.first(3600.0), &steady].map(|it| contest.arena.tuned(&contest.course(it)).redeploys);
        whole - settling
    });
    let redeploys = after_settling.iter().sum::<usize>() as f64;
    figures.push(
        Figure::new("simulated steady loads: second hour, at five rates", redeploys, "redeploys")
            .at_most(0.0),
    );
    figures
}

fn judge(name: &str, standings: &Standings) -> Vec<Figure> {
    let (ours, has_targets) = (standings.of(OURS), ["taxi", "wikipedia"].contains(&name));
    let figure = |what: &str, value, unit| Figure::new(format!("simulated {name}: {what}"), value, unit);
    let bounded = |figure: Figure, most| if has_targets { figure.at_most(most) } else { figure };
    let share_of = |policy| 100.0 * ours.reserved / standings.of(policy).reserved;
    let better = standings.cheaper.iter().filter(|(_, score)| score.seconds_outside < ours.seconds_outside);
    let mut figures = vec![
        bounded(figure("outside the SLO", ours.percent_outside(), "%"), MOST_PERCENT_OUTSIDE),
        bounded(figure("reserved cost over clairvoyant", share_of(CLAIRVOYANT) - 100.0, "%"), 15.0),
        figure("rivals both cheaper and better", better.count() as f64, "settings").at_most(0.0),
        figure("rivals cheaper and as good", standings.cheaper.len() as f64, "settings"),
    ];
    let saving = |policy| figure(&format!("saved against {policy}"), 100.0 - share_of(policy), "%");
    figures.extend([FIXED].into_iter().chain(FLINK).map(saving));
    figures
}

fn print(name: &str, standings: &Standings) {
    println!("\nSimulated, {name}. Costs are over the clairvoyant's.\n");
    println!(
        "| Policy | Used | Reserved | Outside the SLO | Redeploys | To recover: mean, worst | Constants |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    let best = standings.of(CLAIRVOYANT);
    for Entry { policy, setting, score } in &standings.entries {
        let (Score { redeploys, longest_spell, .. }, outside, spell) =
            (score, score.percent_outside(), score.mean_spell());
        let (used, reserved) = (score.used / best.used, score.reserved / best.reserved);
        println!(
            "| {policy} | {used:.2} | {reserved:.2} | {outside:.3}% | {redeploys} | {spell:.0} s, {longest_spell} s | {setting} |"
        );
    }
    for (rival, score) in &standings.cheaper {
        println!(
            "Cheaper, at {:.3}, and {} s outside: {rival}",
            score.reserved / best.reserved,
            score.seconds_outside
        );
    }
}

fn draw(name: &str, contest: &Contest, standings: &Standings) {
    let line = |policy, value: fn(&Moment) -> f64| {
        Vec::from_iter(standings.of(policy).timeline.iter().map(|it| (it.at_seconds, value(it))))
    };
    let lines = |value| COLOURS.into_iter().zip(PLOTTED.map(|policy| line(policy, value))).collect();
    let (rates, slo_ms) = (line(OURS, |it| it.rate), 1e3 * contest.arena.topology.slo.latency_seconds);
    let (peak, cores) =
        (rates.iter().map(|(_, rate)| *rate).fold(0.0, f64::max), f64::from(contest.arena.cores()));
    let panel = |title: &str, most, limit, lines| Panel { title: title.into(), most, limit, lines };
    let panels = [
        panel("Records a second", peak, None, vec![("#333", rates)]),
        panel("Threads reserved", cores, None, lines(|it| it.threads)),
        panel("Worst p99, ms, against the SLO", 3.0 * slo_ms, Some(slo_ms), lines(|it| it.p99_ms)),
    ];
    let title = format!("Simulated: traffic monitoring on {cores} cores, {name}");
    chart::draw(
        &format!("tuning-{name}"),
        &title,
        &PLOTTED.map(String::from),
        standings.of(OURS).seconds,
        &panels,
    );
}
