//! The README's chart: one panel of bars for each of a few shapes.

use crate::dispatch::Dispatcher::{self, *};
use crate::dispatch::{Body, Shape};

const PANELS: [Shape; 4] = [
    Shape::new(1, 1, Body::Small),
    Shape::new(1, 2, Body::Small),
    Shape::new(1, 4, Body::Small),
    Shape::new(64, 4, Body::Small),
];

/// Each of our rows is followed by the peer that a host would otherwise use.
const ROWS: [Dispatcher; 7] = [
    Builtin,
    BuiltinPortable,
    Enum,
    Direct,
    Slots,
    Boxed,
    Retpoline,
];

const MARGIN: usize = 16;
const LABEL_WIDTH: usize = 196;
const PANEL_WIDTH: usize = 156;
const LONGEST_BAR: f64 = 104.0;
const FIRST_ROW: usize = 84;
const ROW_HEIGHT: usize = 26;

/// The chart paints its own background, so it is legible whatever the page's colours are.
const STYLE: &str = "
text { font: 13px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 }
.strong { font-weight: 600 }
.note { font-size: 12px; fill: #59636e }
.page { fill: #ffffff; stroke: #d1d9e0 }
.peer { fill: #9aa4af }
.ours { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .note { fill: #9198a1 }
  .page { fill: #0d1117; stroke: #3d444d }
  .peer { fill: #656c76 }
  .ours { fill: #4493f8 }
}
";

/// Draws the `nanos` per hook call of each dispatcher that has a figure in the first panel.
pub fn draw(machine: &str, nanos: impl Fn(Dispatcher, Shape) -> Option<f64>) -> String {
    let mut rows = ROWS.to_vec();
    rows.retain(|&dispatcher| nanos(dispatcher, PANELS[0]).is_some());
    let baseline = |row: usize| FIRST_ROW + row * ROW_HEIGHT;
    let classes = |dispatcher| match dispatcher {
        Builtin | BuiltinPortable | Slots => ("ours", "strong"),
        _ => ("peer", "plain"),
    };
    let width = 2 * MARGIN + LABEL_WIDTH + PANELS.len() * PANEL_WIDTH;
    let height = baseline(rows.len()) + MARGIN;
    let title = "Nanoseconds per hook call (shorter is faster)";
    let note = format!("{machine}. Each panel has its own scale.");

    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">"#
        ),
        format!("<title>{title}</title>\n<style>{STYLE}</style>"),
        format!(
            r#"<rect class="page" x="0.5" y="0.5" width="{}" height="{}" rx="6"/>"#,
            width - 1,
            height - 1
        ),
        text("title", MARGIN, 28, title),
        text("note", MARGIN, baseline(rows.len()), &note),
    ];
    for (row, &dispatcher) in rows.iter().enumerate() {
        let label = dispatcher.to_string().replace('`', "");
        lines.push(text(classes(dispatcher).1, MARGIN, baseline(row), &label));
    }
    for (panel, shape) in PANELS.into_iter().enumerate() {
        let x = MARGIN + LABEL_WIDTH + panel * PANEL_WIDTH;
        let heading = match shape.hooks {
            1 => shape.to_string(),
            hooks => format!("{} modules, {hooks} hooks", shape.modules),
        };
        lines.push(text("strong", x, FIRST_ROW - ROW_HEIGHT, &heading));
        let slowest = rows
            .iter()
            .filter_map(|&row| nanos(row, shape))
            .fold(0.0, f64::max);
        for (row, &dispatcher) in rows.iter().enumerate() {
            let Some(nanos) = nanos(dispatcher, shape) else {
                continue;
            };
            let (bar, label) = classes(dispatcher);
            let length = LONGEST_BAR * nanos / slowest;
            let top = baseline(row) - 13;
            lines.push(format!(
                r#"<rect class="{bar}" x="{x}" y="{top}" width="{length:.1}" height="17"/>"#
            ));
            lines.push(text(
                label,
                x + length as usize + 6,
                baseline(row),
                &format!("{nanos:.2}"),
            ));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}

fn text(class: &str, x: usize, y: usize, content: &str) -> String {
    let content = content
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!(r#"<text class="{class}" x="{x}" y="{y}">{content}</text>"#)
}
