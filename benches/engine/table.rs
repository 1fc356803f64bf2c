//! Figures and their targets, printed as a Markdown table that can be pasted into the docs.

pub struct Figure {
    what: String,
    /// Infinite for something that never happened.
    value: f64,
    unit: &'static str,
    target: Option<Target>,
}

#[derive(Clone, Copy)]
enum Target {
    Under(f64),
    AtMost(f64),
    AtLeast(f64),
}

impl Figure {
    pub fn new(what: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { what: what.into(), value, unit, target: None }
    }

    pub fn under(self, bound: f64) -> Self {
        Self { target: Some(Target::Under(bound)), ..self }
    }

    pub fn at_most(self, bound: f64) -> Self {
        Self { target: Some(Target::AtMost(bound)), ..self }
    }

    pub fn at_least(self, bound: f64) -> Self {
        Self { target: Some(Target::AtLeast(bound)), ..self }
    }

    pub fn is_met(&self) -> Option<bool> {
        self.target.map(|target| match target {
            Target::Under(bound) => self.value < bound,
            Target::AtMost(bound) => self.value <= bound,
            Target::AtLeast(bound) => self.value >= bound,
        })
    }

    fn cells(&self, benchmark: &str, judged: bool) -> [String; 5] {
        let Self { what, value, unit, target } = self;
        let decimals = if value.fract() == 0.0 || *value >= 100.0 { 0 } else { 2 };
        let measured =
            if value.is_finite() { format!("{value:.decimals$} {unit}") } else { "never".to_owned() };
        let target = match target {
            Some(Target::Under(bound)) => format!("under {bound} {unit}"),
            Some(Target::AtMost(bound)) => format!("at most {bound} {unit}"),
            Some(Target::AtLeast(bound)) => format!("at least {bound} {unit}"),
            None => String::new(),
        };
        let verdict = match self.is_met() {
            None => "",
            Some(_) if !judged => "not judged",
            Some(true) => "met",
            Some(false) => "MISSED",
        };
        [benchmark.to_owned(), what.clone(), measured, target, verdict.to_owned()]
    }
}

pub fn print(figures: &[(&str, Figure)], judged: bool) {
    let mut rows = vec![["Benchmark", "Figure", "Measured", "Target", "Result"].map(str::to_owned)];
    rows.extend(figures.iter().map(|(benchmark, figure)| figure.cells(benchmark, judged)));
    let widths: [usize; 5] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    for row in rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        println!("| {} |", Vec::from_iter(cells).join(" | "));
    }
}
