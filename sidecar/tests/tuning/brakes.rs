//! An operator's orders, given through the store while the sidecar runs.

use std::time::Duration;

use orientstream_sidecar::{Answer, Order, Status, Store, StoredDecision};
use orientstream_spec::TuningMode;

use crate::simulation::Simulation;
use crate::storage::{new_file, open};
use crate::topologies::lookup;

fn latest(store: &Store) -> StoredDecision {
    store.decisions("enrich", i64::MAX, 1).unwrap().remove(0)
}

/// Returns the run, the statuses of its decisions, oldest first, and the answer to the first order.
fn operated(
    mode: TuningMode,
    steps: &[(usize, f64)],
    mut operator: impl FnMut(u32, &Store) -> Option<Order> + 'static,
) -> (Simulation, Vec<Status>, Option<Answer>) {
    let ((_folder, file), mut simulation) = (new_file(), lookup(steps));
    let store = open(&file);
    simulation.topology.mode = mode;
    simulation.meddle = Some(Box::new(move |_, sample| {
        if let Some(order) = operator(sample.at_seconds as u32, &store) {
            store.give_order("enrich", order).unwrap();
        }
    }));
    let (run, store) = (simulation.tuned_with(open(&file)), open(&file));
    let statuses =
        store.decisions("enrich", i64::MAX, 99).unwrap().iter().rev().map(|it| it.status).collect();
    (run, statuses, store.answer_to(1).unwrap())
}

#[test]
fn nothing_changes_until_a_recommendation_is_approved() {
    let approve = |second, store: &Store| (second == 15).then(|| Order::Approve(latest(store).id));
    let (run, statuses, answer) = operated(TuningMode::Recommend, &[(20, 100.0)], approve);
    assert_eq!((run.redeploy_times(), statuses[0]), (vec![15.0], Status::Approved));
    assert!(answer.unwrap().unwrap().starts_with("redeployed owner 1 →"));
}

#[test]
fn a_recommendation_that_the_load_has_overtaken_cannot_be_approved() {
    for approved_at in [11, 16] {
        let approve = move |second, _: &Store| (second == approved_at).then_some(Order::Approve(1));
        let (run, statuses, answer) = operated(TuningMode::Recommend, &[(10, 100.0), (10, 400.0)], approve);
        assert_eq!((run.redeploy_times(), statuses[0]), (vec![], Status::Expired));
        assert!(answer.unwrap().is_err());
        assert!(run.lines("no longer")[0].ends_with("it was made for 100/s, and 400/s arrive"));
    }
}

#[test]
fn what_was_rejected_is_recommended_again_only_at_another_load() {
    let reject = |second, _: &Store| (second == 5).then_some(Order::Reject(1));
    let (run, statuses, _) = operated(TuningMode::Recommend, &[(60, 100.0), (5, 400.0)], reject);
    assert_eq!(statuses, [Status::Rejected, Status::Expired]);
    assert!(run.lines("recommended")[1].contains("400/s"));
}

#[test]
fn a_hold_turns_changes_into_recommendations_until_it_is_released() {
    let hold = |second, store: &Store| {
        store.hold("enrich", Duration::from_secs(if second < 25 { 3600 } else { 0 })).unwrap();
        None
    };
    let (run, statuses, _) = operated(TuningMode::Auto, &[(26, 100.0)], hold);
    assert_eq!((run.redeploy_times()[0], statuses[0]), (25.0, Status::Expired));
    assert!(run.lines("warning")[0].ends_with("approve the recommendation that is waiting"));
}

#[test]
fn a_rollback_restores_the_configuration_and_holds_it() {
    let undo = |second, _: &Store| (second == 30).then_some(Order::Rollback);
    let (run, statuses, answer) = operated(TuningMode::Auto, &[(15, 400.0), (60, 30.0)], undo);
    assert!(run.executors_at("owner", 29) <= 2 && run.configuration.parallelism["owner"] > 8);
    assert!(statuses.windows(2).any(|pair| pair == [Status::RolledBack, Status::Undo]));
    assert!(answer.unwrap().unwrap().ends_with("and held for 600s"));
}
