//! The windows that an earlier run made final ahead of the watermark, because its input ended or was
//! drained. They are never emitted again, so a record that has no other window is late.
//!
//! They are kept as exact spans and not as a later watermark, so that a record from the far future seals its
//! own window alone. A span covers the ends of windows, for all keys. For sessions it covers the times at
//! which a record of one key would join one.

use std::collections::HashMap;

use parking_lot::{RwLock, RwLockReadGuard};

use super::Windows;
use super::ledger::Role;
use super::placing::Placement;

/// The first instant and the last.
pub type Span = (i64, i64);

/// By key, in order and apart from each other.
#[derive(Default)]
pub struct Spans(HashMap<Box<[u8]>, Vec<Span>>);

/// Shared by a window's two stages, and filled while the second is restored.
#[derive(Default)]
pub struct Sealed(RwLock<Spans>);

impl Sealed {
    pub fn add(&self, key: &[u8], span: Span) {
        self.0.write().add(key, span);
    }

    /// `None` if nothing is sealed.
    pub fn spans(&self) -> Option<RwLockReadGuard<'_, Spans>> {
        Some(self.0.read()).filter(|spans| !spans.0.is_empty())
    }
}

impl Spans {
    fn add(&mut self, key: &[u8], (from, to): Span) {
        let Some(spans) = self.0.get_mut(key) else {
            self.0.insert(key.into(), vec![(from, to)]);
            return;
        };
        let first = spans.partition_point(|span| span.1.saturating_add(1) < from);
        let joined = first..first + spans[first..].partition_point(|span| span.0 <= to.saturating_add(1));
        let whole =
            spans[joined.clone()].iter().fold((from, to), |it, span| (it.0.min(span.0), it.1.max(span.1)));
        spans.splice(joined, [whole]);
    }

    /// Adds the windows that a slot with this role is part of.
    pub fn add_slot(&mut self, windows: Windows, role: Role, key: &[u8]) {
        match (windows, role) {
            (Windows::Sessions { gap, .. }, Role::Window { start, end, .. }) => {
                self.add(key, (start - gap + 1, end - 1))
            }
            (Windows::Closed { .. }, Role::Window { end, .. }) => self.add(&[], (end, end)),
            // Reaching up to the next end makes one span of neighbouring windows.
            (Windows::Fixed { grid, .. }, Role::Window { end, .. }) => {
                self.add(&[], (end, end + grid.slide - 1))
            }
            (Windows::Fixed { grid, .. }, Role::Pane { start } | Role::Queued { start }) => {
                self.add(&[], (grid.first_end(start), grid.last_end(start) + grid.slide - 1));
            }
            _ => {}
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Span)> {
        self.0.iter().flat_map(|(key, spans)| spans.iter().map(move |span| (&**key, *span)))
    }

    fn cover(&self, key: &[u8], (from, to): Span) -> bool {
        let spans = self.0.get(key).map_or(&[][..], Vec::as_slice);
        spans.get(spans.partition_point(|span| span.1 < to)).is_some_and(|span| span.0 <= from)
    }

    /// For windows that all keys share.
    pub fn has_window(&self, end: i64) -> bool {
        self.cover(&[], (end, end))
    }

    /// Whether every window that would take a record is sealed.
    pub fn turn_away(&self, windows: Windows, key: &[u8], Placement { start, first_end }: Placement) -> bool {
        match windows {
            Windows::Fixed { grid, .. } => self.cover(&[], (first_end, grid.last_end(start))),
            Windows::Closed { .. } => self.has_window(first_end),
            Windows::Sessions { .. } => self.cover(key, (start, start)),
            Windows::Counted(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_that_touch_become_one() {
        let mut spans = Spans::default();
        [(20, 29), (0, 9), (50, 59), (10, 19), (55, 70), (40, 41)]
            .into_iter()
            .for_each(|it| spans.add(&[], it));
        assert_eq!(spans.iter().map(|(_, span)| span).collect::<Vec<_>>(), [(0, 29), (40, 41), (50, 70)]);
        let covered =
            [(0, 29), (29, 30), (41, 50), (70, 70), (71, 71), (-1, 0)].map(|it| spans.cover(&[], it));
        assert_eq!(covered, [true, false, false, true, false, false]);
    }
}
