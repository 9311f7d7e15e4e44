//! A report's precision-recall curves, accuracy by answers and search times as one SVG picture.

use itertools::Itertools;

use super::report::Report;
use super::timing::PAGES;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#000000"];
/// The dashes of colour, texture and shape, which take the colour of `classic`.
const DASHES: [&str; 3] = ["8 4", "4 4", "1 4"];
const SIDE: f64 = 320.0;
const TOP: f64 = 48.0;
const MARGIN: f64 = 64.0;
const PANEL: f64 = 520.0;

struct Axis {
    title: &'static str,
    /// Evenly spaced from 0 to `end`.
    ticks: Vec<f64>,
    end: f64,
}

struct Line {
    name: String,
    colour: &'static str,
    dashes: &'static str,
    points: Vec<[f64; 2]>,
}

pub fn svg(report: &Report) -> String {
    let whole = report.descriptors.iter().zip(COLOURS).map(|(scores, colour)| (scores, colour, "none"));
    let parts = report.classic_parts.iter().zip(DASHES).map(|(scores, dashes)| (scores, COLOURS[0], dashes));
    let curves = whole.chain(parts).map(|(scores, colour, dashes)| Line {
        name: scores.descriptor.to_owned(),
        colour,
        dashes,
        points: scores.curve.clone(),
    });
    let title = format!("Precision and recall, {} images in {} classes", report.images, report.classes);
    let left = panel(&title, [Axis::up_to("Recall", 1.0), Axis::up_to("Precision", 1.0)], curves);

    let times = report.timing.iter().zip(COLOURS).map(|(timing, colour)| Line {
        name: timing.name(),
        colour,
        dashes: "none",
        points: (1..).zip(&timing.milliseconds).map(|(pages, &time)| [f64::from(pages), time]).collect(),
    });
    let slowest = report.timing.iter().flat_map(|timing| &timing.milliseconds).fold(1e-3, |most, time| time.max(most));
    let axes = [Axis::up_to("Pages of 16 hits", PAGES as f64), Axis::up_to("Milliseconds", slowest)];
    let right = panel("Time of a search by classic", axes, times);

    let choices = [("asked", &report.answers.asked), ("at random", &report.answers.random)];
    let accuracies = choices.into_iter().zip(COLOURS).map(|((name, steps), colour)| Line {
        name: name.to_owned(),
        colour,
        dashes: "none",
        points: steps.iter().map(|step| [step.answers as f64, step.right]).collect(),
    });
    let most = report.answers.asked.last().map_or(1, |step| step.answers);
    let axes = [Axis::up_to("Answers", most as f64), Axis::up_to("Other pictures predicted rightly", 1.0)];
    let middle = panel("Labelling from a few answers", axes, accuracies);

    let width = 3.0 * PANEL;
    let height = TOP + SIDE + 56.0;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#333">
<title>{title}, labelling, and search times</title>
<rect width="100%" height="100%" fill="white"/>
<g transform="translate({MARGIN} {TOP})">
{left}</g>
<g transform="translate({} {TOP})">
{middle}</g>
<g transform="translate({} {TOP})">
{right}</g>
</svg>
"##,
        PANEL + MARGIN,
        2.0 * PANEL + MARGIN
    )
}

impl Axis {
    /// At most five round steps that reach `largest`.
    fn up_to(title: &'static str, largest: f64) -> Self {
        let power = 10_f64.powf((largest / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| 5.0 * step >= largest);
        let step = step.unwrap_or(10.0 * power);
        let steps = (largest / step).ceil() as u32;
        let ticks = (0..=steps).map(|index| (f64::from(index) * step * 1e6).round() / 1e6).collect();
        Self { title, ticks, end: f64::from(steps) * step }
    }

    fn place(&self, value: f64) -> f64 {
        SIDE * value / self.end
    }
}

fn panel(title: &str, [across, up]: [Axis; 2], lines: impl Iterator<Item = Line>) -> String {
    let middle = SIDE / 2.0;
    let mut marks = vec![
        format!(r#"<text y="-20" font-size="15" font-weight="bold">{title}</text>"#),
        format!(r#"<text x="{middle}" y="{}" text-anchor="middle">{}</text>"#, SIDE + 42.0, across.title),
        format!(r#"<text transform="translate(-46 {middle}) rotate(-90)" text-anchor="middle">{}</text>"#, up.title),
    ];
    for &tick in &across.ticks {
        let x = across.place(tick);
        let y = SIDE + 20.0;
        marks.push(format!(r##"<path d="M{x:.1} 0v{SIDE}" stroke="#e4e4e4"/>"##));
        marks.push(format!(r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{tick}</text>"#));
    }
    for &tick in &up.ticks {
        let y = SIDE - up.place(tick);
        marks.push(format!(r##"<path d="M0 {y:.1}h{SIDE}" stroke="#e4e4e4"/>"##));
        marks.push(format!(r#"<text x="-8" y="{y:.1}" dy="4" text-anchor="end">{tick}</text>"#));
    }
    for (index, Line { name, colour, dashes, points }) in lines.enumerate() {
        let path = points.iter().map(|&[x, y]| format!("{:.1} {:.1}", across.place(x), SIDE - up.place(y))).join("L");
        let key = SIDE + 16.0;
        let y = 8 + 22 * index;
        marks.push(format!(
            r#"<path d="M{path}M{key} {y}h28" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}" stroke-linecap="round"/>"#
        ));
        marks.push(format!(r#"<text x="{}" y="{y}" dy="4">{name}</text>"#, key + 36.0));
    }
    marks.join("\n") + "\n"
}
