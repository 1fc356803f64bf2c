//! Watermarks. An operator that sets one sends it straight to every operator downstream that acts on
//! event time, as a marker just behind the block that raised it. So it never overtakes a record, and the
//! operators in between need not know of it.

use super::node::Node;
use crate::Watermark;

/// What one executor knows of event time.
#[derive(Clone)]
pub struct EventTime {
    /// Each origin upstream, the most by which records may trail its watermark here, and that watermark.
    origins: Vec<(usize, i64, Watermark)>,
    pub now: i64,
}

impl Default for EventTime {
    fn default() -> Self {
        Self { origins: Vec::new(), now: i64::MIN }
    }
}

impl EventTime {
    /// For an operator whose inputs come from `upstream`.
    pub fn behind<'a>(upstream: impl Iterator<Item = (usize, &'a Node)>) -> Self {
        let mut origins: Vec<(usize, i64, Watermark)> = Vec::new();
        for (index, node) in upstream {
            let inherited = node
                .event_time
                .origins
                .iter()
                .map(|(origin, lag, _)| (*origin, lag.saturating_add(node.traits.time_lag)));
            for (origin, lag) in
                if node.traits.sets_watermark { vec![(index, 0)] } else { inherited.collect() }
            {
                match origins.iter_mut().find(|known| known.0 == origin) {
                    Some(known) => known.1 = known.1.max(lag),
                    None => origins.push((origin, lag, Watermark::At(i64::MIN))),
                }
            }
        }
        Self { origins, now: i64::MIN }
    }

    pub fn follows(&self, origin: usize) -> bool {
        self.origins.iter().any(|known| known.0 == origin)
    }

    pub fn is_idle(&self) -> bool {
        !self.origins.is_empty() && self.origins.iter().all(|known| known.2 == Watermark::Idle)
    }

    /// Takes in a watermark, and says whether event time has moved. It never moves back.
    pub fn observe(&mut self, origin: usize, watermark: Watermark) -> bool {
        self.origins.iter_mut().filter(|known| known.0 == origin).for_each(|known| known.2 = watermark);
        let active = self.origins.iter().filter_map(|(_, lag, watermark)| match watermark {
            Watermark::At(time) => Some(time.saturating_sub(*lag)),
            Watermark::Idle => None,
        });
        let before = self.now;
        self.now = active.min().map_or(before, |slowest| slowest.max(before));
        self.now > before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slowest_active_origin_sets_the_time() {
        let start = Watermark::At(i64::MIN);
        let mut time = EventTime { origins: vec![(0, 0, start), (1, 5, start)], now: i64::MIN };
        let steps = [
            (0, Watermark::At(100)),
            (1, Watermark::At(50)),
            (1, Watermark::Idle),
            (0, Watermark::Idle),
            (1, Watermark::At(60)),
        ];
        let seen = steps.map(|(origin, watermark)| (time.observe(origin, watermark), time.now));
        assert_eq!(seen, [(false, i64::MIN), (true, 45), (true, 100), (false, 100), (false, 100)]);
    }
}
