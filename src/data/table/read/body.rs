//! Telling a header from titles and from data, by what the rows below it are like.

use std::collections::HashMap;

use super::decimals::resembles_number;
use super::grid::Line;
use crate::support::names;

/// How many of a file's first lines are looked at.
const SAMPLE_LINES: usize = 400;

/// What the rows of a table are like, judged from the later half of its first lines.
pub struct Body<'a> {
    lines: &'a [Line],
    /// The usual number of cells.
    width: usize,
    columns: Vec<ColumnContent<'a>>,
}

enum ColumnContent<'a> {
    Empty,
    Numbers,
    /// With how often each comes.
    Levels(HashMap<&'a str, usize>),
    FreeText,
}

/// How a line's cells compare with their columns. Only columns of numbers or of levels can tell.
#[derive(Default)]
struct Comparison {
    compared: usize,
    misfits: usize,
}

impl<'a> ColumnContent<'a> {
    /// `rows` are those of `lines` that are surely data.
    fn of(position: usize, rows: &[&'a Line], lines: &'a [Line]) -> Self {
        let cells = || rows.iter().map(|row| row.cell(position));
        if cells().all(str::is_empty) {
            return Self::Empty;
        }
        let present: Vec<&str> = cells().filter(|cell| !names::means_missing(cell)).collect();
        let numbers = present.iter().filter(|cell| resembles_number(cell)).count();
        if 2 * numbers >= present.len() {
            return Self::Numbers;
        }
        let mut counts = HashMap::new();
        for line in lines {
            *counts.entry(line.cell(position)).or_insert(0) += 1;
        }
        let recurring = present.iter().filter(|cell| counts[*cell] > 1).count();
        if 5 * recurring >= 4 * present.len() { Self::Levels(counts) } else { Self::FreeText }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    fn has_recurring_level(&self, cell: &str) -> bool {
        matches!(self, Self::Levels(counts) if counts.get(cell).is_some_and(|&count| count > 1))
    }
}

impl<'a> Body<'a> {
    pub fn of(lines: &'a [Line]) -> Self {
        let lines = &lines[..lines.len().min(SAMPLE_LINES)];
        let later = &lines[lines.len() / 2..];
        let rows_with = |width: usize| later.iter().filter(move |line| line.cells.len() == width);
        let widths = later.iter().map(|line| line.cells.len());
        let width = widths.max_by_key(|&width| rows_with(width).count()).unwrap_or(0);
        let rows: Vec<&Line> = rows_with(width).collect();
        let columns = (0..width).map(|position| ColumnContent::of(position, &rows, lines)).collect();
        Self { lines, width, columns }
    }

    /// The position of the line that has these names. Where several have them, they are more likely values.
    pub fn only_line_naming(&self, columns: &[String]) -> Option<usize> {
        let is_naming =
            |&at: &usize| self.spans_columns(&self.lines[at]) && self.lines[at].has_names(columns);
        let mut naming = (0..self.lines.len()).filter(is_naming);
        match (naming.next(), naming.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    /// The position of the header: the last line above the data that names every column.
    pub fn guess_header(&self, unit: &str) -> Result<usize, String> {
        let lines = self.lines;
        let search_end = match lines.iter().position(|line| self.is_data(line)) {
            Some(first_data) => first_data + 1,
            None => lines.len() / 2,
        };
        // The last line cannot be the header, since it has no rows below it.
        let searched = 0..search_end.min(lines.len() - 1);
        let spanning: Vec<usize> = searched.filter(|&at| self.spans_columns(&lines[at])).collect();
        let is_unlike_data = |&at: &usize| {
            let Comparison { compared, misfits } = self.compare(&lines[at]);
            2 * misfits > compared
        };
        let candidates: Vec<usize> = spanning.iter().copied().filter(is_unlike_data).collect();

        let misfits = |at: usize| self.compare(&lines[at]).misfits;
        let has_numbers = self.columns.iter().any(|content| matches!(content, ColumnContent::Numbers));
        match candidates[..] {
            [] => {
                let like_data = spanning.into_iter().find(|&at| self.could_be_header(&lines[at]));
                let with_several_cells = lines.iter().position(|line| line.filled_count() > 1);
                Ok(like_data.or(with_several_cells).unwrap_or(0))
            }
            [only] => Ok(only),
            // A first row may have one odd cell, or a few rare levels.
            [first, .., last] if !has_numbers && misfits(last) < 3 => Ok(first),
            [.., last] if misfits(last) > 1 => Ok(last),
            [first, .., last] => Err(format!(
                "{unit} {} or {unit} {} may be the header; say which with --header-row",
                lines[first].number, lines[last].number
            )),
        }
    }

    pub fn is_data(&self, line: &Line) -> bool {
        let used_columns = self.columns.iter().filter(|content| !content.is_empty()).count();
        let is_mostly_filled = 2 * line.filled_count() > used_columns;
        line.cells.len() == self.width && is_mostly_filled && self.compare(line).misfits == 0
    }

    /// Whether it may be a header although it is like data: nothing tells the two apart, or it counts up as pandas does.
    pub fn could_be_header(&self, line: &Line) -> bool {
        if self.compare(line).compared == 0 {
            return true;
        }
        let numbers: Vec<&str> = line.cells.iter().filter(|cell| resembles_number(cell)).collect();
        let counts_up = numbers.iter().enumerate().all(|(count, cell)| *cell == count.to_string());
        let mut columns = self.columns.iter().enumerate();
        let has_level = columns.any(|(position, content)| content.has_recurring_level(line.cell(position)));
        !numbers.is_empty() && counts_up && !has_level
    }

    fn compare(&self, line: &Line) -> Comparison {
        let mut comparison = Comparison::default();
        for (position, content) in self.columns.iter().enumerate() {
            let cell = line.cell(position);
            let fits = match content {
                ColumnContent::Numbers => resembles_number(cell) || names::means_missing(cell),
                ColumnContent::Levels(_) => content.has_recurring_level(cell),
                ColumnContent::Empty | ColumnContent::FreeText => continue,
            };
            comparison.compared += 1;
            comparison.misfits += usize::from(!fits);
        }
        comparison
    }

    /// Whether it has a cell over each column but the first ones, which may be an index, and none beyond.
    fn spans_columns(&self, line: &Line) -> bool {
        let leading_blanks = line.cells.iter().take_while(|cell| cell.is_empty()).count();
        let index_columns = leading_blanks.min(self.width / 2).max(1);
        let is_covered =
            |position: usize| self.columns[position].is_empty() || !line.cell(position).is_empty();
        line.cells.len() >= self.width.min(2)
            && line.filled_width() <= self.width
            && (index_columns..self.width).all(is_covered)
    }
}
