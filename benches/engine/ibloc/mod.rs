//! The iBLOC paper's four experiments, on the real runtime and a shortened clock.

mod chart;
mod example;
mod low_load;
mod trial;

pub use self::example::run as example;
pub use self::low_load::run as low_load;
use self::trial::{Law, Load, Platform, Query, SLO, Trial};
use crate::Scale;
use crate::table::Figure;

const PAPERS_SLOTS: u32 = 18;
/// The high rate, as a share of capacity.
const HIGH: f64 = 0.8;
const PERIODS_A_STEP: u64 = 16;
const LEAST_ON_TARGET_PERCENT: f64 = 99.0;
const LEAST_OPTIONAL_RATIO: f64 = 1.3;
const MOST_SLOTS_PERCENT: f64 = 60.0;
/// The paper's 100 ms and 800 ms, as shares of its period.
const FIXED: [Law; 2] = [Law::Fixed(0.1), Law::Fixed(0.8)];

pub fn on_cores(scale: Scale) -> Vec<Figure> {
    experiments(&Platform::Cores, scale)
}

pub fn on_slots(scale: Scale) -> Vec<Figure> {
    experiments(&Platform::Waiting(PAPERS_SLOTS), scale)
}

fn experiments(platform: &Platform, scale: Scale) -> Vec<Figure> {
    let (mut figures, periods) = (Vec::new(), scale.of(PERIODS_A_STEP));
    for (query, papers_low, papers_high) in [(Query::All, 25.0, 325.0), (Query::Errors, 25.0, 700.0)] {
        let high = HIGH * platform.capacity(query);
        let low = high * papers_low / papers_high;
        figures.push(Figure::new(format!("{query}: high rate"), high, "/s"));
        if query == Query::All {
            let steady = Load { rates: vec![high * 300.0 / papers_high], periods };
            let trials = platform.run_all(query, &steady, &FIXED);
            chart::draw(platform, "1-fixed", "Fixed intervals at a steady rate", &steady, &trials);
            figures.extend(trials.iter().map(|trial| on_target("steady", trial)));
        }
        let steps = Load { rates: vec![low, high, low, high], periods };
        let trials = platform.run_all(query, &steps, &[Law::Default, Law::Paper, FIXED[0], FIXED[1]]);
        let name = if query == Query::All { "2-all" } else { "3-errors" };
        chart::draw(platform, name, &format!("Counting {query}"), &steps, &trials);
        for trial in &trials {
            let figure = on_target(&query.to_string(), trial);
            figures.push(if trial.law == Law::Default {
                figure.at_least(LEAST_ON_TARGET_PERCENT)
            } else {
                figure
            });
            figures.push(Figure::new(
                format!("{query}, {}: tasks a period", trial.law),
                trial.mean_tasks(),
                "",
            ));
        }
        if let Platform::Waiting(slots) = platform {
            figures.extend(against_fixed(platform, *slots, query, &steps, &trials[0]));
        }
        if query == Query::Errors {
            figures.extend(with_optional(platform, (low, high), periods / 2));
        }
    }
    figures
}

/// The paper's two rates, and then the ones between them.
fn with_optional(platform: &Platform, (low, high): (f64, f64), periods: u64) -> Vec<Figure> {
    let middling = [0.25, 0.5, 0.75, 0.5, 0.25].map(|share| share * high);
    let load = Load { rates: [&[low, high, low][..], &middling].concat(), periods: periods.max(1) };
    let trials = platform.run_all(Query::Both, &load, &[Law::Default, Law::Paper]);
    chart::draw(platform, "4-optional", "Errors, and optionally the rest", &load, &trials);
    let offered = load.rates.iter().sum::<f64>() * load.seconds() / load.rates.len() as f64;
    let mut figures = Vec::new();
    for trial in &trials {
        let what = |figure| format!("optional, {}: {figure}", trial.law);
        let p99 = Figure::new(what("the primary's worst p99"), trial.worst_p99_ms(), "ms");
        figures.push(Figure::new(what("coverage"), 100.0 * trial.optional_records() / offered, "%"));
        figures.push(if trial.law == Law::Default { p99.under(SLO * 1e3) } else { p99 });
        figures.push(on_target("optional", trial));
    }
    let ratio = trials[0].optional_records() / trials[1].optional_records();
    figures.push(
        Figure::new("optional: the default's records over the paper's", ratio, "×")
            .at_least(LEAST_OPTIONAL_RATIO),
    );
    figures
}

fn on_target(load: &str, trial: &Trial) -> Figure {
    Figure::new(format!("{load}, {}: periods on target", trial.law), trial.percent_on_target(), "%")
}

/// Tries every whole number of blocks a period that could keep up with the high rate.
fn against_fixed(platform: &Platform, slots: u32, query: Query, load: &Load, default: &Trial) -> Vec<Figure> {
    let fewest = (HIGH * f64::from(slots)).ceil() as u32;
    let laws: Vec<Law> = (fewest..=slots).map(|blocks| Law::Fixed(1.0 / f64::from(blocks))).collect();
    let trials = platform.run_all(query, load, &laws);
    let good_enough = default.percent_on_target().min(LEAST_ON_TARGET_PERCENT);
    let cheapest = trials.iter().filter(|trial| trial.percent_on_target() >= good_enough);
    let cheapest = cheapest.min_by(|a, b| a.mean_tasks().total_cmp(&b.mean_tasks()));
    // If none does as well, the cheapest of all is the hardest to beat.
    let (rival, which) =
        cheapest.map_or((&trials[0], "the cheapest, none being as good"), |it| (it, "the cheapest as good"));
    let share = 100.0 * default.mean_tasks() / rival.mean_tasks();
    vec![
        Figure::new(format!("{query}, {}, {which}: tasks a period", rival.law), rival.mean_tasks(), ""),
        Figure::new(format!("{query}: the default's slots, of that"), share, "%").at_most(MOST_SLOTS_PERCENT),
    ]
}
