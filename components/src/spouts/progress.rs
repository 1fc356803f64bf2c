//! Where a file or generator spout stands, as a checkpoint stores it.

use orientstream_runtime::{Context, Failure, Position};
use serde::{Deserialize, Serialize};

use super::schedule::Paced;
use crate::input::Bookmark;
use crate::stored::read_position;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Taken in all runs. It is stored as the offset of the one partition.
    #[serde(skip)]
    pub records: u64,
    pub paced: Paced,
    pub files: Option<Bookmark>,
}

impl Progress {
    /// Where this run starts. `None` if no checkpoints are kept.
    pub fn resumed(context: &Context) -> Result<Option<Self>, Failure> {
        let Some(keeping) = &context.keeping else { return Ok(None) };
        let Position { offsets, detail } = keeping.take_resumed().map(|it| it.position).unwrap_or_default();
        let stored: Self = read_position(detail)?.unwrap_or_default();
        Ok(Some(Self { records: offsets.get(&0).copied().unwrap_or(0), ..stored }))
    }

    pub fn position(&self) -> Position {
        Position { offsets: [(0, self.records)].into(), detail: serde_json::to_value(self).ok() }
    }
}
