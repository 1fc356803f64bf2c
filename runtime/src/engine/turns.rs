//! What one executor may take or pass next, going by its own operator alone.

use orientstream_spec::Role;

use super::block::{Block, Order};
use super::node::{Marker, Node};

/// An executor takes further blocks into the same turn until it has this many rows.
const ROWS_WORTH_A_TURN: usize = 2048;

pub fn next_block(node: &Node, number: usize) -> Option<Order> {
    let shared = node.shared.head().filter(|_| number < node.active);
    shared.into_iter().chain(node.executors[number].queue.head()).min()
}

pub fn may_take(node: &Node, number: usize, block: Order) -> bool {
    node.markers.get(node.executors[number].passed).is_none_or(|(marker, _)| block <= *marker)
        && node.gate.is_none_or(|gate| block <= gate)
        && (!node.traits.ordered || block < node.frontier)
        && (node.resizing_to.is_none() || block < node.reached)
}

pub fn may_pass(node: &Node, number: usize, marker: Order) -> bool {
    marker < node.frontier
        && next_block(node, number).is_none_or(|block| block > marker)
        && (node.resizing_to.is_none() || marker < node.reached)
}

/// An executor that holds nothing and saves nothing needs no turn to pass a barrier.
pub fn pass_empty_barriers(node: &mut Node) {
    if node.markers.is_empty() {
        return;
    }
    for number in 0..node.executors.len() {
        while let Some(&(order, marker)) = node.markers.get(node.executors[number].passed)
            && (marker == Marker::Flush || marker == Marker::Barrier && !node.saves)
            && node.executors[number].running.is_none()
            && node.executors[number].held.is_none()
            && may_pass(node, number, order)
        {
            node.executors[number].passed += 1;
            node.reached = node.reached.max(order.next());
        }
    }
    node.drop_passed_markers();
}

/// Takes about `task_seconds` of work, or for `None` one whole block.
pub fn take_blocks(node: &mut Node, number: usize, task_seconds: Option<f64>) -> Vec<Block> {
    let slice = task_seconds.filter(|_| node.traits.slow_per_record).map(|task_seconds| {
        let affordable = node.estimate.seconds_per_record().map_or(1.0, |seconds| task_seconds / seconds);
        (affordable as usize).min(node.queued_rows().div_ceil(node.active)).max(1)
    });
    let together = if task_seconds.is_some() { ROWS_WORTH_A_TURN } else { 1 };
    let wanted = slice.unwrap_or(if node.role == Role::Sink { usize::MAX } else { together });
    let (mut blocks, mut rows) = (Vec::new(), 0);
    while rows < wanted
        && let Some(order) = next_block(node, number).filter(|order| may_take(node, number, *order))
    {
        let own = &mut node.executors[number].queue;
        let queue = if own.head() == Some(order) { own } else { &mut node.shared };
        blocks.extend(
            queue.pop(slice.map_or(usize::MAX, |slice| slice - rows)).inspect(|block| rows += block.rows()),
        );
    }
    blocks
}
