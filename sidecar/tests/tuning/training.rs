//! Trained models beside the sidecar, and what carries over between topologies.

use orientstream_predictor::{Load, Options, Predictor, TopologyModel, Trial};
use orientstream_sidecar::{Store, Training};
use orientstream_spec::Tunable;

use crate::simulation::Simulation;
use crate::storage::{new_file, open};
use crate::topologies::{BOLT, counting, lookup};

pub const STEPS: [(usize, f64); 4] = [(45, 30.0), (45, 400.0), (45, 150.0), (45, 60.0)];

pub fn model_of(store: &Store) -> TopologyModel {
    let trials = Vec::from_iter(store.trials("enrich", None).unwrap().into_iter().map(|it| it.trial));
    assert!(trials.len() >= 8, "{}", trials.len());
    TopologyModel::fit(Options::default(), &trials).unwrap().0
}

#[test]
fn a_promoted_model_keeps_the_slo_on_no_more_executors_even_if_it_is_of_other_work() {
    let executors = |run: &Simulation| (0..180).map(|at| run.executors_at("owner", at)).sum::<u32>();
    let alone = lookup(&STEPS).tuned();
    for teacher in [lookup(&STEPS), counting(&[(60, 20e3), (60, 200e3)])] {
        let [(_first, taught), (_second, file)] = [new_file(), new_file()];
        teacher.tuned_with(open(&taught));
        let (store, method) = (open(&file), Options::default().method);
        let training = Training { method, seed: 0, trials: 0, last_trial: 0 };
        let version = store.add_model("enrich", &model_of(&open(&taught)), &training).unwrap();
        store.promote("enrich", version).unwrap();
        let run = lookup(&STEPS).tuned_with(store);
        assert_eq!(run.lines("using"), ["using model 1"]);
        assert!(run.worst_p99_ms(55..180) < 1000.0);
        assert!(executors(&run) <= executors(&alone));
    }
}

#[test]
fn a_model_has_a_say_once_it_has_learned_the_running_topology() {
    let (_folder, file) = new_file();
    counting(&[(60, 20e3), (60, 50e3)]).tuned_with(open(&file));
    let mut running = counting(&[(400, 30e3)]);
    running.truths[BOLT].per_record *= 2.0;
    let samples = Vec::from_iter(std::iter::from_fn(|| running.sample()));
    // With no samples of its own, whatever it says of CPU comes from the model.
    let mut predictor = Predictor::new(running.describe());
    predictor.adopt(Some(model_of(&open(&file))));
    let said = Vec::from_iter(samples.chunks(10).map(|samples| {
        predictor.learn_trial(&Trial::of(&running.topology, samples).unwrap());
        predictor.predict(&running.configuration, Load { rate: 30e3, bulk: false }).cores.expected
    }));
    // A record now takes 21.2 µs.
    assert!(said[0] == 0.0 && (said[39] / 0.64 - 1.0).abs() < 0.15, "{said:?}");
}

#[test]
fn a_new_topology_starts_from_what_its_kinds_of_operator_cost_on_the_same_hardware() {
    let executors_at_first = |cores: u32| {
        let (_folder, file) = new_file();
        lookup(&[(5, 30.0)]).tuned_with(open(&file));
        let mut new = lookup(&[(1, 400.0)]);
        (new.topology.name, new.topology.machine.cores) = ("another".into(), cores);
        new.topology.operators[0].id = "orders/read".into();
        new.configuration = new.topology.starting_configuration();
        // No lookup has finished yet.
        new.meddle = Some(Box::new(|_, sample| sample.operators[BOLT].executors.fill(Default::default())));
        new.tuned_with(open(&file)).configuration.parallelism["owner"]
    };
    assert!(executors_at_first(2) > 8);
    assert_eq!(executors_at_first(4), 1);
}
