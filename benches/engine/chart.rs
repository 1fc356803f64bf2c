//! Draws panels over one time axis, as SVG.

use std::fmt::Write;
use std::path::PathBuf;

const WIDTH: f64 = 860.0;
const ACROSS: (f64, f64) = (72.0, WIDTH - 20.0);
const TOP: f64 = 72.0;
const PANEL: f64 = 100.0;
const GAP: f64 = 34.0;
/// Colours that colour-blind readers can tell apart.
pub const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#999999"];

/// Each value holds from the time before it until its own.
pub type Steps = Vec<(f64, f64)>;

pub struct Panel {
    pub title: String,
    pub most: f64,
    /// A bound, drawn dashed.
    pub limit: Option<f64>,
    pub lines: Vec<(&'static str, Steps)>,
}

/// `legend` names the lines in the order of `COLOURS`.
pub fn draw(name: &str, title: &str, legend: &[String], seconds: f64, panels: &[Panel]) {
    let height = TOP + (PANEL + GAP) * panels.len() as f64 + 10.0;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' font-family='sans-serif' \
         font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n"
    );
    text(&mut svg, (ACROSS.0, 22.0), "font-size='15' font-weight='bold'", title);
    for (at, (colour, label)) in COLOURS.into_iter().zip(legend).enumerate() {
        text(
            &mut svg,
            (ACROSS.0 + 180.0 * at as f64, 42.0),
            &format!("fill='{colour}'"),
            &format!("■ {label}"),
        );
    }
    for (at, panel) in panels.iter().enumerate() {
        panel.draw(&mut svg, TOP + (PANEL + GAP) * at as f64, seconds);
    }
    let (length, unit) = if seconds > 86_400.0 { (3600.0, "h") } else { (1.0, "s") };
    for share in (0..=8).map(|tick| f64::from(tick) / 8.0) {
        let (x, time) =
            (ACROSS.0 + (ACROSS.1 - ACROSS.0) * share, (10.0 * share * seconds / length).round() / 10.0);
        text(&mut svg, (x, height - GAP + 6.0), "text-anchor='middle'", &format!("{time} {unit}"));
    }
    let file = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.svg"));
    std::fs::write(&file, svg + "</svg>\n").unwrap();
    eprintln!("Drew {}", file.display());
}

fn text(svg: &mut String, (x, y): (f64, f64), style: &str, text: &str) {
    writeln!(svg, "<text x='{x:.0}' y='{y:.0}' {style}>{text}</text>").unwrap();
}

impl Panel {
    fn draw(&self, svg: &mut String, top: f64, seconds: f64) {
        let x = |at: f64| ACROSS.0 + (ACROSS.1 - ACROSS.0) * (at / seconds).min(1.0);
        let y = |value: f64| top + PANEL * (1.0 - (value / self.most.max(1.0)).min(1.0));
        text(svg, (ACROSS.0, top - 7.0), "", &self.title);
        let levels = [(0.0, "stroke='#888'"), (self.most, "stroke='#e2e2e2'")].into_iter();
        for (level, style) in
            levels.chain(self.limit.map(|limit| (limit, "stroke='#333' stroke-dasharray='4 3'")))
        {
            writeln!(svg, "<path d='M{} {:.1}H{}' {style}/>", ACROSS.0, y(level), ACROSS.1).unwrap();
            text(svg, (ACROSS.0 - 6.0, y(level) + 4.0), "text-anchor='end'", &format!("{level:.0}"));
        }
        // The first line is the one to see where they overlap.
        for (colour, steps) in self.lines.iter().rev().filter(|(_, steps)| !steps.is_empty()) {
            let path: String =
                steps.iter().map(|(until, value)| format!("V{:.1}H{:.1}", y(*value), x(*until))).collect();
            let style = format!("fill='none' stroke='{colour}' stroke-width='1.6'");
            writeln!(svg, "<path d='M{} {:.1}{path}' {style}/>", ACROSS.0, y(steps[0].1)).unwrap();
        }
    }
}
