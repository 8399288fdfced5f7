//! Puts the current screen on the terminal, between a status and the keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Style as Look, Stylize};
use ratatui::text::{Line, Span as Piece};
use ratatui::widgets::Paragraph;

use super::{Activity, Top};
use crate::analysis::metric;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, PEAK_SPACE};
use crate::render::document::{Span, Style, printable};
use crate::render::{run, units};

/// Below this height, the rows get the room of the totals.
const HEIGHT_FOR_TOTALS: u16 = 8;

fn line(spans: &[Span]) -> Line<'static> {
    let piece = |span: &Span| {
        let look = match span.style {
            Style::Plain | Style::Name => Look::new(),
            Style::Strong => Look::new().bold(),
            Style::Faint => Look::new().dim(),
            Style::Good => Look::new().green().bold(),
            Style::Bad => Look::new().red().bold(),
            Style::Path | Style::Code => Look::new().cyan(),
        };
        Piece::styled(printable(&span.text).into_owned(), look)
    };
    spans.iter().map(piece).collect()
}

impl Top {
    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let head_height = if area.height >= HEIGHT_FOR_TOTALS {
            3
        } else {
            1
        };
        let foot = self.foot(area.width.max(1).into(), (area.height / 3).max(1).into());
        let heights = [
            Constraint::Length(head_height),
            Constraint::Fill(1),
            Constraint::Length(foot.len() as u16),
        ];
        let [head_area, body, foot_area] = Layout::vertical(heights).areas(area);
        frame.render_widget(
            Paragraph::new(vec![line(&self.status()), line(&self.totals())]),
            head_area,
        );
        frame.render_widget(Paragraph::new(foot), foot_area);

        self.refresh(area.width.max(1).into());
        self.page_height = body.height.max(1).into();
        let (cursor, first) = (self.cursor(), &mut self.visits[self.at].first_row);
        // The row above the cursor stays in sight, since it may hold the titles.
        let lowest = (cursor + 1).saturating_sub(self.page_height);
        *first = (*first)
            .min(cursor.saturating_sub(1))
            .min(self.rows.0.len().saturating_sub(self.page_height))
            .max(lowest);
        for (area, (position, row)) in body.rows().zip(self.rows.0.iter().enumerate().skip(*first))
        {
            let line = line(&row.spans);
            frame.render_widget(
                if position == cursor {
                    line.reversed()
                } else {
                    line
                },
                area,
            );
        }
    }

    fn status(&self) -> Vec<Span> {
        let (name, run) = self.profile.as_ref().map_or(("", None), |profile| {
            (&profile.program.name, profile.run.as_ref())
        });
        let time = run.map(|run| run.ending().detail).unwrap_or_default();
        let mut status = match (&self.activity, run) {
            (Activity::Starting(step), _) => vec![step.into()],
            (Activity::Running, _) => vec![
                Style::Strong.of(name),
                Style::Good.of(" running "),
                time.into(),
            ],
            (Activity::Pausing, _) => vec![Style::Strong.of(name), Style::Bad.of(" pausing")],
            (Activity::Paused, _) => vec![
                Style::Strong.of(name),
                Style::Bad.of(" paused "),
                time.into(),
            ],
            (Activity::Ended, Some(run)) => run::outcome(name, run),
            (Activity::Ended, None) => vec![Style::Strong.of(name)],
        };
        if run.is_some_and(|run| !run.doubts.is_empty()) {
            status.push(Style::Bad.of("  incomplete"));
        }
        let sort = self
            .profile
            .as_ref()
            .map(|profile| ("by", metric::word(&profile.sample_types[self.sort()].name)));
        let labels = self
            .settings
            .rules
            .labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let search = Some(("search", self.visits[self.at].search.as_str()))
            .filter(|search| !search.1.is_empty());
        for (key, value) in sort.into_iter().chain(labels).chain(search) {
            status.extend([Style::Faint.of(format!("  {key} ")), Style::Code.of(value)]);
        }
        status
    }

    /// Of the whole profile.
    fn totals(&self) -> Vec<Span> {
        let Some(profile) = &self.profile else {
            return Vec::new();
        };
        let (totals, types) = (profile.totals(), &profile.sample_types);
        let usual = [ALLOC_SPACE, ALLOC_OBJECTS, INUSE_SPACE, PEAK_SPACE]
            .map(|name| profile.type_index(name));
        let positions = usual
            .into_iter()
            .flatten()
            .chain(usual.iter().all(Option::is_none).then_some(self.sort()));
        let figures = positions.map(|at| {
            (
                metric::word(&types[at].name),
                units::amount(totals[at], &types[at].unit),
            )
        });
        let memory = profile
            .run
            .as_ref()
            .and_then(|run| run.linear_memory)
            .map(|bytes| ("memory", units::bytes(bytes as i64)));
        figures
            .chain(memory)
            .flat_map(|(word, figure)| {
                [
                    Style::Faint.of(format!("{word} ")),
                    format!("{figure}  ").into(),
                ]
            })
            .collect()
    }

    fn foot(&self, width: usize, most_lines: usize) -> Vec<Line<'static>> {
        if self.is_typing {
            return vec![line(&[
                Style::Code.of("/"),
                format!("{}▏", self.visits[self.at].search).into(),
            ])];
        }
        if let Some(message) = &self.message {
            let text = printable(&message.text);
            return textwrap::wrap(&text, width)
                .into_iter()
                .take(most_lines)
                .map(|part| line(&[message.style.of(part)]))
                .collect();
        }
        let of_the_guest: &[_] = match self.activity {
            Activity::Running => &[("p", "pause"), ("x", "stop")],
            Activity::Pausing | Activity::Paused => &[("p", "resume"), ("x", "stop")],
            _ => &[],
        };
        let others = [
            ("s", "sort"),
            ("/", "search"),
            ("Enter", "open"),
            ("←→", "history"),
            ("h", "holders"),
            ("o", "output"),
        ];
        let keys = [("q", "quit"), ("?", "help")]
            .iter()
            .chain(of_the_guest)
            .chain(&others);
        let fitting = keys.scan(0, |used, (key, action)| {
            *used += key.chars().count() + action.len() + 3;
            (*used <= width + 2).then(|| {
                [
                    Style::Code.of(*key),
                    Style::Faint.of(format!(" {action}  ")),
                ]
            })
        });
        vec![line(&fitting.flatten().collect::<Vec<_>>())]
    }
}
