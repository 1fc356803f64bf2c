//! The words in which stages say what their state depends on. Checkpoints hold this text and later runs
//! compare it, so it is our own and never changes.

use crate::shape::Shape;
use crate::types::show_type;

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    Some(items.into_iter().collect::<Vec<_>>().join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or("none".into())
}

/// Such as `word (string), count (int64)`.
pub fn fields(shape: &Shape, columns: impl IntoIterator<Item = usize>) -> String {
    list(columns.into_iter().map(|it| format!("{} ({})", shape.name(it), show_type(shape.data_type(it)))))
}

/// The fields of `input` that are read from the main stream of a stage that leaves them where they stand.
pub fn wanted_fields(input: &Shape, wanted: &[Vec<bool>]) -> Vec<usize> {
    input.columns().filter(|column| wanted[0].get(*column) == Some(&true)).collect()
}

/// Whether a stream takes rows back.
pub fn updates(shape: &Shape) -> String {
    match &shape.key {
        None => "append-only".to_owned(),
        Some(key) => format!("updating, with the key {}", fields(shape, key.iter().copied())),
    }
}
