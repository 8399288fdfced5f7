//! Puts the current screen on the terminal, between the header and the footer.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style as Look, Stylize};
use ratatui::text::{self, Line};
use ratatui::widgets::Paragraph;

use super::{Top, footer, header};
use crate::render::{Span, Style, printable};

/// The status, the totals and a blank line.
const HEADER_HEIGHT: u16 = 3;
/// In a lower terminal, the header is the status alone.
const HEIGHT_FOR_TOTALS: u16 = 8;

impl Top {
    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let width = usize::from(area.width.max(1));
        let header = [header::status(self), header::totals(self)];
        let header_height = if area.height >= HEIGHT_FOR_TOTALS {
            HEADER_HEIGHT
        } else {
            1
        };
        let most_footer_lines = usize::from((area.height / 3).max(1));
        let footer = footer::lines(self, width, most_footer_lines);
        let [header_area, body, footer_area] = Layout::vertical([
            Constraint::Length(header_height),
            Constraint::Fill(1),
            Constraint::Length(footer.len() as u16),
        ])
        .areas(area);
        frame.render_widget(paragraph(&header), header_area);
        frame.render_widget(paragraph(&footer), footer_area);

        self.refresh(width);
        self.page_height = body.height.max(1).into();
        self.scroll_to_cursor();
        self.draw_rows(frame, body);
    }

    /// Scrolls as little as it can.
    fn scroll_to_cursor(&mut self) {
        let cursor = self.cursor();
        // The row above the cursor stays in sight, since it may hold the titles.
        let row_above = cursor.saturating_sub(1);
        let start_of_last_page = self.rows.len().saturating_sub(self.page_height);
        let with_cursor_at_bottom = (cursor + 1).saturating_sub(self.page_height);
        let visit = self.history.current_mut();
        visit.first_row = visit
            .first_row
            .min(row_above)
            .min(start_of_last_page)
            .max(with_cursor_at_bottom);
    }

    fn draw_rows(&self, frame: &mut Frame, body: Rect) {
        let cursor = self.cursor();
        let first_row = self.history.current().first_row;
        let in_sight = self.rows.iter().enumerate().skip(first_row);
        for (area, (position, row)) in body.rows().zip(in_sight) {
            let mut line = line(&row.spans);
            if position == cursor {
                line = line.reversed();
            }
            frame.render_widget(line, area);
        }
    }
}

fn paragraph(lines: &[Vec<Span>]) -> Paragraph<'static> {
    let lines: Vec<_> = lines.iter().map(|spans| line(spans)).collect();
    Paragraph::new(lines)
}

fn line(spans: &[Span]) -> Line<'static> {
    spans
        .iter()
        .map(|span| text::Span::styled(printable(&span.text).into_owned(), look(span.style)))
        .collect()
}

fn look(style: Style) -> Look {
    match style {
        Style::Plain | Style::Name => Look::new(),
        Style::Strong => Look::new().bold(),
        Style::Faint => Look::new().dim(),
        Style::Good => Look::new().green().bold(),
        Style::Bad => Look::new().red().bold(),
        Style::Path | Style::Code => Look::new().cyan(),
    }
}
