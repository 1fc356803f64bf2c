//! The plots of `evaluate`, as SVG.

use std::path::Path;

use orientstream_predictor::Interval;

use super::model_file::write_whole;
use super::numbers::rounded;
use crate::exit::Exit;

const WIDTH: f64 = 640.0;
const HEIGHT: f64 = 520.0;
/// Where the axes' least and most values are drawn.
const ACROSS: (f64, f64) = (84.0, WIDTH - 32.0);
const UP: (f64, f64) = (HEIGHT - 56.0, 88.0);
/// Dark and light blue and orange, which colour-blind readers can tell apart.
const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#56b4e9", "#e69f00"];

/// A name, and a value for each number of rows learned.
pub type Series = (String, Vec<(f64, f64)>);

#[derive(Clone, Copy)]
struct Axis {
    least: f64,
    most: f64,
    is_log: bool,
}

impl Axis {
    /// Logarithmic if the values are positive and span more than the factor `log_span`.
    fn over(values: impl Iterator<Item = f64>, log_span: f64) -> Self {
        let (least, most) =
            values.fold((f64::MAX, f64::MIN), |(least, most), it| (least.min(it), most.max(it)));
        if least > 0.0 && most > log_span * least {
            return Self { least: least / 1.15, most: most * 1.15, is_log: true };
        }
        let padding =
            if most - least > 1e-9 * most.abs() { 0.04 * (most - least) } else { 0.5 * most.abs().max(1.0) };
        Self { least: if least == 0.0 { 0.0 } else { least - padding }, most: most + padding, is_log: false }
    }

    fn place(self, value: f64, (start, end): (f64, f64)) -> f64 {
        let scale = |value: f64| if self.is_log { value.ln() } else { value };
        start + (end - start) * (scale(value) - scale(self.least)) / (scale(self.most) - scale(self.least))
    }

    fn ticks(self) -> Vec<f64> {
        let round_numbers = |from: f64, factors: &'static [f64]| {
            let powers = (from.log10().floor() as i32..).map(|power| 10f64.powi(power));
            powers
                .flat_map(move |power| factors.iter().map(move |it| it * power))
                .filter(move |it| *it >= from)
        };
        if self.is_log {
            let decades = (self.most / self.least).log10();
            let ticks = round_numbers(self.least, if decades > 3.0 { &[1.0] } else { &[1.0, 2.0, 5.0] });
            return ticks
                .take_while(|tick| *tick <= self.most)
                .step_by((decades / 8.0).ceil() as usize)
                .collect();
        }
        let step = round_numbers((self.most - self.least) / 7.0, &[1.0, 2.0, 5.0]).next().unwrap_or(1.0);
        let first = (self.least / step).ceil();
        (0..9).map(|index| (first + f64::from(index)) * step).filter(|tick| *tick <= self.most).collect()
    }
}

struct Plot {
    x: Axis,
    y: Axis,
    svg: String,
}

impl Plot {
    fn new(title: &str, (x, x_label): (Axis, &str), (y, y_label): (Axis, &str)) -> Self {
        let svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{HEIGHT}' viewBox='0 0 {WIDTH} {HEIGHT}' \
             font-family='sans-serif' font-size='13'>\n<rect width='{WIDTH}' height='{HEIGHT}' fill='white'/>\n"
        );
        let mut plot = Self { x, y, svg };
        plot.text((ACROSS.0, 28.0), "font-size='16' font-weight='bold'", title);
        for tick in x.ticks() {
            plot.line(&[(tick, y.least), (tick, y.most)], "#e2e2e2", 1.0);
            plot.text((x.place(tick, ACROSS), UP.0 + 18.0), "text-anchor='middle'", &label(tick));
        }
        for tick in y.ticks() {
            plot.line(&[(x.least, tick), (x.most, tick)], "#e2e2e2", 1.0);
            plot.text((ACROSS.0 - 8.0, y.place(tick, UP) + 4.0), "text-anchor='end'", &label(tick));
        }
        plot.line(&[(x.least, y.most), (x.least, y.least), (x.most, y.least)], "#555", 1.0);
        plot.text((ACROSS.0.midpoint(ACROSS.1), HEIGHT - 14.0), "text-anchor='middle'", x_label);
        plot.text((-UP.0.midpoint(UP.1), 20.0), "text-anchor='middle' transform='rotate(-90)'", y_label);
        plot
    }

    fn text(&mut self, (x, y): (f64, f64), style: &str, text: &str) {
        let text: String = text.chars().filter(|it| !it.is_control() && *it < '\u{fffe}').take(60).collect();
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        self.svg += &format!("<text x='{x:.1}' y='{y:.1}' {style}>{text}</text>\n");
    }

    fn at(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.x.place(x, ACROSS), self.y.place(y, UP))
    }

    fn line(&mut self, points: &[(f64, f64)], colour: &str, width: f64) {
        let points = points.iter().map(|point| self.at(*point)).map(|(x, y)| format!("{x:.1},{y:.1}"));
        let points = Vec::from_iter(points).join(" ");
        self.svg +=
            &format!("<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='{width}'/>\n");
    }

    fn dot(&mut self, (x, y): (f64, f64), radius: f64, colour: &str, opacity: f64) {
        self.svg += &format!(
            "<circle cx='{x:.1}' cy='{y:.1}' r='{radius}' fill='{colour}' fill-opacity='{opacity}'/>\n"
        );
    }

    fn legend(&mut self, series: usize, name: &str) {
        let (x, y) = (ACROSS.0 + 250.0 * (series % 2) as f64, 50.0 + 20.0 * (series / 2) as f64);
        self.dot((x + 5.0, y), 5.0, COLOURS[series], 1.0);
        self.text((x + 16.0, y + 4.5), "", name);
    }

    fn finish(self) -> String {
        self.svg + "</svg>\n"
    }
}

fn label(tick: f64) -> String {
    match rounded(tick, 10) {
        plain if plain.len() <= 7 => plain,
        plain => format!("{:e}", plain.parse().unwrap_or(tick)),
    }
}

pub fn learning_curve(target: &str, curves: &[Series]) -> String {
    errors(&format!("Learning curve of {target}"), curves)
}

pub fn errors(title: &str, curves: &[Series]) -> String {
    by_rows(title, "Relative absolute error on held-out rows", 0.0, curves)
}

pub fn accuracy(curves: &[Series]) -> String {
    by_rows("Classifier accuracy", "Held-out rows classified rightly, in %", 100.0, curves)
}

/// The vertical axis reaches `best`.
fn by_rows(title: &str, y_label: &str, best: f64, curves: &[Series]) -> String {
    let points = || curves.iter().flat_map(|(_, points)| points);
    let x = Axis::over(points().map(|point| point.0), 4.0);
    let y = Axis::over(points().map(|point| point.1).chain([best]), f64::MAX);
    let mut plot = Plot::new(title, (x, "Rows learned"), (y, y_label));
    for (series, (name, points)) in curves.iter().enumerate() {
        plot.legend(series, name);
        plot.line(points, COLOURS[series], 2.0);
        points.iter().for_each(|point| plot.dot(plot.at(*point), 3.5, COLOURS[series], 1.0));
    }
    plot.finish()
}

pub fn against_true(target: &str, method: &str, outcomes: &[(f64, Interval)]) -> String {
    let axis = Axis::over(outcomes.iter().flat_map(|(truth, predicted)| [*truth, predicted.expected]), 50.0);
    let (title, y_label) = (format!("Held-out values of {target}"), format!("Predicted by the {method}"));
    let mut plot = Plot::new(&title, (axis, "True"), (axis, &y_label));
    plot.line(&[(axis.least, axis.least), (axis.most, axis.most)], "#555", 1.0);
    for (series, name) in ["Within its 90% interval", "Outside it"].into_iter().enumerate() {
        let own = outcomes.iter().filter(|(truth, it)| (it.low..=it.high).contains(truth) == (series == 0));
        plot.legend(series, &format!("{name} ({})", own.clone().count()));
        own.for_each(|(truth, it)| plot.dot(plot.at((*truth, it.expected)), 2.5, COLOURS[series], 0.55));
    }
    plot.finish()
}

/// Each plot has a file name. Returns their paths.
pub fn write(folder: &Path, plots: &[(&str, String)]) -> Result<Vec<String>, Exit> {
    let write = |(name, svg): &(&str, String)| {
        let path = folder.join(name);
        write_whole(&path, svg.as_bytes()).map(|()| path.display().to_string())
    };
    plots.iter().map(write).collect()
}
