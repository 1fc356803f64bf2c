//! What every regressor must do.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;

fn for_each_learner(check: impl Fn(&str, &dyn Fn() -> Box<dyn Regressor>)) {
    check("naive Bayes", &|| Box::new(NaiveBayes::default()));
    check("Hoeffding tree", &|| Box::new(HoeffdingTree::default()));
    check("Oza bagging", &|| Box::new(OzaBag::new(1)));
    check("IBk", &|| Box::new(Ibk::default()));
    check("EDKR", &|| Box::new(Edkr::new(1)));
}

/// The RAE on the second half of a stream with a useful, a useless and a constant feature.
fn progressive_rae(learner: &mut dyn Regressor, samples: usize, truth: fn(f64) -> f64) -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let (mut error, mut error_of_mean) = (0.0, 0.0);
    for index in 0..samples {
        let features = [random.random(), random.random(), 3.0];
        let target = truth(features[0]) + random.random_range(-0.1..0.1);
        if index >= samples / 2 {
            error += (learner.predict_one(&features).unwrap() - target).abs();
            error_of_mean += (truth(0.5) - target).abs();
        }
        learner.learn_one(&features, target);
    }
    error / error_of_mean
}

#[test]
fn it_abstains_until_it_has_learned() {
    for_each_learner(|name, new| assert_eq!(new().predict_one(&[1.0, 2.0]), None, "{name}"));
}

#[test]
fn a_constant_target_is_predicted_even_far_away() {
    for_each_learner(|name, new| {
        let mut learner = new();
        (0..60).for_each(|index| learner.learn_one(&[f64::from(index % 3), 1.0], 4.0));
        for features in [[1.0, 1.0], [1e9, -1e9]] {
            assert!((learner.predict_one(&features).unwrap() - 4.0).abs() < 1e-9, "{name}");
        }
    });
}

#[test]
fn it_beats_the_mean_within_hundreds_of_samples() {
    for_each_learner(|name, new| {
        let rae = progressive_rae(&mut *new(), 300, |x| 10.0 * x);
        assert!(rae < 0.35, "{name} has a RAE of {rae}");
    });
}

#[test]
fn it_follows_a_lasting_change() {
    for_each_learner(|name, new| {
        let mut learner = new();
        progressive_rae(&mut *learner, 200, |x| 10.0 * x);
        let rae = progressive_rae(&mut *learner, 1000, |x| 20.0 - 10.0 * x);
        assert!(rae < 0.5, "{name} has a RAE of {rae}");
    });
}

#[test]
fn the_same_samples_give_the_same_model() {
    for_each_learner(|name, new| {
        let [first, second] = [new(), new()].map(|mut it| progressive_rae(&mut *it, 100, |x| 10.0 * x));
        assert_eq!(first, second, "{name}");
    });
}
