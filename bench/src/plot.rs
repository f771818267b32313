//! A line chart as SVG, with a logarithmic horizontal axis.

use std::fmt::Write;

const COLOURS: [&str; 2] = ["#0b6e4f", "#8a8f98"];

pub struct Line {
    pub name: &'static str,
    pub points: Vec<(f64, f64)>,
}

pub fn plot(title: &str, lines: &[Line]) -> String {
    let points = || lines.iter().flat_map(|line| &line.points);
    let least = points().map(|point| point.0.log10()).fold(f64::MAX, f64::min);
    let span = points().map(|point| point.0.log10() - least).fold(f64::MIN_POSITIVE, f64::max);
    let highest = points().map(|point| point.1).fold(f64::MIN_POSITIVE, f64::max);
    let place = |&(x, y): &(f64, f64)| {
        (60.0 + 440.0 * (x.log10() - least) / span, 270.0 - 200.0 * y / highest)
    };

    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 600 310' width='600' \
         font-family='sans-serif' font-size='13' text-anchor='middle'>\n\
         <rect width='600' height='310' fill='white'/>\n<text x='300' y='26' font-size='15'>{title}</text>\n\
         <path d='M30 270H570' stroke='#bbb'/>\n"
    );
    for point in &lines[0].points {
        let _ = writeln!(svg, "<text x='{:.0}' y='292'>{}</text>", place(point).0, point.0);
    }
    for (line, colour) in lines.iter().zip(COLOURS) {
        let path: Vec<String> =
            line.points.iter().map(place).map(|(x, y)| format!("{x:.0},{y:.0}")).collect();
        let _ = writeln!(
            svg,
            "<g fill='{colour}'><polyline points='{}' fill='none' stroke='{colour}' stroke-width='2'/>",
            path.join(" ")
        );
        for point in &line.points {
            let (x, y) = place(point);
            let _ = writeln!(
                svg,
                "<circle cx='{x:.0}' cy='{y:.0}' r='4'/><text x='{x:.0}' y='{:.0}'>{:.1}</text>",
                y - 9.0,
                point.1
            );
        }
        let (x, y) = line.points.last().map(place).unwrap_or((-100.0, 0.0));
        let _ =
            writeln!(svg, "<text x='{:.0}' y='{:.0}'>{}</text></g>", x + 45.0, y + 4.0, line.name);
    }
    svg + "</svg>\n"
}
