//! ARFF, the format of Weka and OpenML: a header that declares each column, and then the rows, dense or sparse.

use super::grid::{self, Grid, Origin};
use super::typed::{TextColumn, TypedColumn};
use crate::data::read_error::ReadError;
use crate::support::{cancel, names};

/// Whether the first line that is no comment declares a relation or an attribute.
pub fn is_arff(text: &str) -> bool {
    let first = content_lines(text).next().map_or("", |(_, line)| line);
    after_keyword(first, "@relation").or(after_keyword(first, "@attribute")).is_some()
}

struct Attribute {
    name: String,
    cells: Growing,
}

enum Growing {
    Numbers(Vec<f64>),
    /// `levels` are those declared. A string or a date declares none.
    Texts {
        levels: Vec<String>,
        texts: TextColumn,
    },
}

pub fn parse(text: &str) -> Result<Grid, ReadError> {
    let mut lines = content_lines(text);
    let mut attributes = Vec::new();
    for (number, line) in lines.by_ref().take_while(|(_, line)| after_keyword(line, "@data").is_none()) {
        if let Some(declaration) = after_keyword(line, "@attribute") {
            attributes
                .push(Attribute::parse(declaration).map_err(|cause| format!("line {number}: {cause}"))?);
            grid::check_size(0, attributes.len())?;
        } else if after_keyword(line, "@relation").is_none() {
            return Err(format!("line {number} is no @attribute, and no @data comes before it").into());
        }
    }
    let rows = lines.clone().count();
    grid::check_size(rows, attributes.len())?;
    if rows == 0 || attributes.is_empty() {
        return Err("it has no @attribute, or no rows after @data; the file may be truncated".into());
    }
    for (number, line) in lines {
        cancel::check()?;
        read_row(line, &mut attributes).map_err(|cause| format!("line {number}: {cause}"))?;
    }

    let typed = |Attribute { name, cells }| match cells {
        Growing::Numbers(numbers) => (name, TypedColumn::of_numbers(numbers)),
        Growing::Texts { texts, .. } => (name, TypedColumn::of_texts(texts)),
    };
    let (names, columns) = attributes.into_iter().map(typed).unzip();
    Ok(Grid::typed(Origin::Program, names, columns)?)
}

/// The lines that are neither blank nor comments, each with its number.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = (1..).zip(text.split(line_end).map(str::trim));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('%'))
}

fn after_keyword<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    word.eq_ignore_ascii_case(keyword).then_some(rest)
}

impl Attribute {
    fn parse(declaration: &str) -> Result<Self, String> {
        let (name, rest) = next_value(declaration, |c| c.is_whitespace() || c == '{')?;
        let name = name.unwrap_or_default();
        let rest = rest.trim();
        let kind = rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
        let cells = match (kind.as_str(), rest.strip_prefix('{')) {
            ("numeric" | "real" | "integer", _) => Growing::Numbers(Vec::new()),
            ("string" | "date", _) => Growing::Texts { levels: Vec::new(), texts: TextColumn::default() },
            (_, Some(list)) => {
                let levels = values(list)?.into_iter().flatten().collect();
                Growing::Texts { levels, texts: TextColumn::default() }
            }
            _ => {
                return Err(format!(
                    "{name:?} has the type {rest:?}, and not numeric, string, date or a list of levels"
                ));
            }
        };
        Ok(Self { name, cells })
    }

    /// `None` is a missing value.
    fn push(&mut self, value: Option<&str>) -> Result<(), String> {
        let name = &self.name;
        match (&mut self.cells, value) {
            (Growing::Numbers(numbers), None) => numbers.push(f64::NAN),
            (Growing::Numbers(numbers), Some(text)) => match text.parse() {
                Ok(number) => numbers.push(number),
                Err(_) => {
                    return Err(format!("{text:?} in column {name:?} is not a plain number; correct it"));
                }
            },
            (Growing::Texts { texts, .. }, None) => texts.push(""),
            (Growing::Texts { texts, .. }, Some("")) => texts.push(names::EMPTY_STRING),
            (Growing::Texts { texts, .. }, Some(text)) => texts.push(text),
        }
        Ok(())
    }

    /// What a sparse row means by leaving the column out.
    fn zero(&self) -> Option<String> {
        match &self.cells {
            Growing::Numbers(_) => Some("0".into()),
            Growing::Texts { levels, .. } => levels.first().cloned(),
        }
    }
}

fn read_row(line: &str, attributes: &mut [Attribute]) -> Result<(), String> {
    let cells = match line.strip_prefix('{') {
        Some(entries) => sparse_values(entries, attributes)?,
        None => values(line)?,
    };
    if cells.len() != attributes.len() {
        return Err(format!(
            "it has {} cells for {} attributes; fill in or remove that line",
            cells.len(),
            attributes.len()
        ));
    }
    attributes.iter_mut().zip(cells).try_for_each(|(attribute, cell)| attribute.push(cell.as_deref()))
}

/// Values with commas or tabs between them. A comment, a closing brace or a row's weight in braces ends them.
fn values(mut rest: &str) -> Result<Vec<Option<String>>, String> {
    let mut values = Vec::new();
    loop {
        let (value, after) = next_value(rest, |c| matches!(c, ',' | '\t' | '}'))?;
        values.push(value);
        let trimmed = after.trim_start();
        rest = trimmed.strip_prefix(',').unwrap_or(trimmed).trim_start();
        if rest.is_empty() || rest.starts_with(['%', '{', '}']) {
            return Ok(values);
        }
    }
}

/// `3 red, 7 1.5}` gives the columns at those positions.
fn sparse_values(mut rest: &str, attributes: &[Attribute]) -> Result<Vec<Option<String>>, String> {
    let mut values: Vec<Option<String>> = attributes.iter().map(Attribute::zero).collect();
    while !rest.trim_start().starts_with('}') {
        let entry = rest.trim_start().split_once(char::is_whitespace);
        let Some((Ok(position), after)) = entry.map(|(position, after)| (position.parse::<usize>(), after))
        else {
            return Err("a sparse row needs a position before each value, and a closing brace".into());
        };
        let (value, after) = next_value(after, |c| c == ',' || c == '}')?;
        *values.get_mut(position).ok_or_else(|| format!("there is no attribute at position {position}"))? =
            value;
        rest = after.trim_start().trim_start_matches(',');
    }
    Ok(values)
}

/// The first value of `text`, which is `None` if it is missing, and what follows it.
fn next_value(text: &str, ends_value: impl Fn(char) -> bool) -> Result<(Option<String>, &str), String> {
    let text = text.trim_start();
    let Some(quote) = text.chars().next().filter(|&c| c == '\'' || c == '"') else {
        let end = text.find(ends_value).unwrap_or(text.len());
        let end = text[..end].find(" %").unwrap_or(end);
        let value = text[..end].trim();
        return Ok(((value != "?" && !value.is_empty()).then(|| value.to_owned()), &text[end..]));
    };
    let mut value = String::new();
    let mut characters = text[1..].chars();
    while let Some(character) = characters.next() {
        value.push(match character {
            _ if character == quote => return Ok((Some(value), characters.as_str())),
            '\\' => match characters.next() {
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                escaped => escaped.unwrap_or('\\'),
            },
            _ => character,
        });
    }
    Err("a quote is not closed".into())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const HEADER: &str = "% a comment\r\n@RELATION 'a b'\n\n@attribute 'the age' REAL\n@Attribute job{'0<=X<200', \"it's\",nurse}\n@attribute note string\n@data\n";

    fn columns(rows: &str) -> Result<Vec<String>, String> {
        let grid =
            parse(&format!("{HEADER}{rows}")).map_err(|error| error.in_file(Path::new("")).to_string())?;
        assert_eq!(grid.names, ["the age", "job", "note"]);
        Ok((0..3).map(|column| grid.column(column).join("|")).collect())
    }

    #[test]
    fn dense_and_sparse_rows_read_as_weka_describes_them() {
        let rows = "1.5, nurse ,'a, \\'b\\''\n?,'0<=X<200','?' % why\n3\t\"it's\"\t50%, {2}\n{1 nurse, 2 'x y'}\n{0 7}\n";
        assert_eq!(
            columns(rows).unwrap(),
            ["1.5||3|0|7", "nurse|0<=X<200|it's|nurse|0<=X<200", "a, 'b'|?|50%|x y|"]
        );
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (rows, cause) in [
            ("", "no rows"),
            ("1,nurse\n", "line 8: it has 2 cells"),
            ("x,nurse,a\n", "\"x\" in column \"the age\""),
            ("1,'nurse,a\n", "not closed"),
            ("{5 1}\n", "position 5"),
            ("{0 1\n", "closing brace"),
        ] {
            let message = columns(rows).unwrap_err();
            assert!(message.contains(cause), "{rows:?} gave {message}");
        }
    }
}
