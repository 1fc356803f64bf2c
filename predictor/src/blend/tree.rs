//! A regression tree whose splits are the best of a few drawn at random.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

/// How many inputs a split considers, when there are more.
const MOST_TRIED: usize = 16;

/// Tests `point[input] + slope × point[other] > value`. A leaf has `lower` 0, and predicts `value`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Node {
    value: f32,
    /// The upper child follows the lower one.
    lower: u16,
    input: u16,
    other: u16,
    slope: i8,
}

impl Node {
    fn position(&self, point: &[f64]) -> f32 {
        (point[usize::from(self.input)] + 0.25 * f64::from(self.slope) * point[usize::from(self.other)])
            as f32
    }
}

#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub depth: usize,
    /// A node with fewer samples is a leaf.
    pub least_to_split: usize,
    /// Pulls a leaf towards zero as this many more samples would.
    pub shrinkage: f64,
    /// Also tries pairs of inputs. On log scales those are ratios and products, such as load for each
    /// executor, which a split on one input can only follow in steps.
    pub slanted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tree(Vec<Node>);

pub(super) struct Grower<'a> {
    pub points: &'a [Vec<f64>],
    pub growth: Growth,
    pub random: &'a mut Xoshiro256PlusPlus,
}

impl Grower<'_> {
    pub fn grow(&mut self, rows: &mut [usize], targets: &[f64]) -> Tree {
        let (mut nodes, mut positions) = (vec![Node::default()], Vec::new());
        let mut open = vec![(0, 0, rows)];
        while let Some((at, depth, rows)) = open.pop() {
            let sum: f64 = rows.iter().map(|row| targets[*row]).sum();
            let may_split = depth < self.growth.depth
                && rows.len() >= self.growth.least_to_split
                && nodes.len() < usize::from(u16::MAX) - 2
                && rows.iter().any(|row| targets[*row] != targets[rows[0]]);
            let Some(split) =
                may_split.then(|| self.best_split(rows, targets, sum, &mut positions)).flatten()
            else {
                nodes[at].value = (sum / (rows.len() as f64 + self.growth.shrinkage)) as f32;
                continue;
            };
            let mut below = 0;
            for index in 0..rows.len() {
                let is_below = split.position(&self.points[rows[index]]) <= split.value;
                rows.swap(below, index);
                below += usize::from(is_below);
            }
            let (lower, (lower_rows, upper_rows)) = (nodes.len(), rows.split_at_mut(below));
            nodes[at] = Node { lower: lower as u16, ..split };
            nodes.extend([Node::default(); 2]);
            open.extend([(lower, depth + 1, lower_rows), (lower + 1, depth + 1, upper_rows)]);
        }
        nodes.shrink_to_fit();
        Tree(nodes)
    }

    fn best_split(
        &mut self,
        rows: &[usize],
        targets: &[f64],
        sum: f64,
        positions: &mut Vec<f32>,
    ) -> Option<Node> {
        let width = self.points[0].len();
        let straight = width.min(MOST_TRIED);
        let slanted = if self.growth.slanted && width > 1 { straight } else { 0 };
        let mut best: Option<(f64, Node)> = None;
        for attempt in 0..straight + slanted {
            let mut draw = || self.random.random_range(0..width as u16);
            let input = if attempt < straight && width == straight { attempt as u16 } else { draw() };
            let mut split = Node { input, ..Node::default() };
            if attempt >= straight {
                (split.other, split.slope) = (draw(), self.random.random_range(-4..=4));
            }
            positions.clear();
            positions.extend(rows.iter().map(|row| split.position(&self.points[*row])));
            let (low, high) = positions.iter().fold((f32::MAX, f32::MIN), |(low, high), &x| {
                (if x < low { x } else { low }, if x > high { x } else { high })
            });
            split.value = low + (high - low) * self.random.random::<f32>();
            if split.value >= high {
                continue;
            }
            let (mut count_below, mut sum_below) = (0.0, 0.0);
            for (position, row) in positions.iter().zip(rows) {
                let is_below = f64::from(u8::from(*position <= split.value));
                count_below += is_below;
                sum_below += is_below * targets[*row];
            }
            let gain = sum_below.powi(2) / (count_below + self.growth.shrinkage)
                + (sum - sum_below).powi(2) / (rows.len() as f64 - count_below + self.growth.shrinkage);
            if best.is_none_or(|(most, _)| gain > most) {
                best = Some((gain, split));
            }
        }
        best.map(|(_, split)| split)
    }
}

impl Tree {
    pub fn predict(&self, point: &[f64]) -> f64 {
        let mut node = &self.0[0];
        while node.lower != 0 {
            node = &self.0[usize::from(node.lower) + usize::from(node.position(point) > node.value)];
        }
        f64::from(node.value)
    }
}
