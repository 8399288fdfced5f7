//! The rows of each screen.

mod function;
mod holders;
mod sites;

use std::collections::VecDeque;

use super::Top;
use super::help::keys_table;
use super::history::Screen;
use super::rows::{Row, RowWriter};
use crate::profile::attribution::Place;
use crate::render::Style;

/// The most entries that a table has. A search finds the others.
const MOST_ROWS: usize = 300;

pub fn rows_of_current_screen(top: &Top, width: usize) -> Vec<Row> {
    let mut writer = RowWriter::new(width);
    let out = &mut writer;
    match (&top.history.current().screen, &top.profile) {
        (Screen::Help, _) => out.add_table(&keys_table()),
        (Screen::Output, _) => write_output(&top.output, out),
        (_, None) => {}
        (Screen::Sites, Some(profile)) => sites::write(top, profile, out),
        (Screen::Function { name, file, line }, Some(profile)) => {
            let place = Place {
                function: name,
                file,
                line: *line,
            };
            function::write(top, profile, place, out);
        }
        (Screen::Holders, Some(profile)) => holders::write_all(top, profile, out),
        (Screen::Root(name), Some(profile)) => holders::write_root(top, profile, name, out),
    }
    if writer.rows.is_empty() {
        writer.add_line(vec![Style::Faint.of("Nothing so far.")]);
    }
    writer.rows
}

/// The guest's colours are left out.
fn write_output(output: &VecDeque<u8>, out: &mut RowWriter) {
    let bytes = Vec::from(output.clone());
    let text = String::from_utf8_lossy(&bytes).replace('\t', "    ");
    let text = anstream::adapter::strip_str(&text).to_string();
    for line in text.lines() {
        out.add_unwrapped(vec![line.into()]);
    }
}
