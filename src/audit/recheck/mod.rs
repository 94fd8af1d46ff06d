//! On a resume, asking a Python model or explainer again about stored queries. Its code can change
//! while its fingerprint stays the same, and it must not then inherit the old results.

pub mod explainer;
pub mod target;

use crate::Result;
use crate::data::{Inputs, Table};

/// A ledger keeps values and no schema, and Python derives a column's dtype from the schema.
fn with_schema_of(rows: &Table, like: &Table) -> Result<Table> {
    let mut conformed = like.pick([]);
    conformed.append(rows)?;
    Ok(conformed)
}

/// As [`with_schema_of`], for inputs of any kind.
fn shaped_like(inputs: Inputs, like: &Inputs) -> Result<Inputs> {
    match (&inputs, like) {
        (Inputs::Table(rows), Inputs::Table(like)) => Ok(Inputs::Table(with_schema_of(rows, like)?)),
        _ => Ok(inputs),
    }
}

/// The positions of at most `count` items out of `total`, evenly spread and with the last among them.
fn evenly_spread(total: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(total);
    (1..=count).map(move |step| step * total / count - 1)
}
