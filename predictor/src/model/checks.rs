//! What a model must do, on a seeded load whose true cost is known.

use super::synthetic::load;
use super::*;

fn changed(examples: &[Example], change: impl Fn(&Example) -> f64) -> Vec<Example> {
    examples.iter().map(|example| Example { target: change(example), ..example.clone() }).collect()
}

fn fit(examples: &[Example]) -> Model {
    Model::fit(Options::default(), examples).0
}

fn streamed(options: Options, examples: &[Example]) -> (Model, Vec<Verdict>) {
    let mut model = Model::new(options);
    let verdicts = examples.iter().map(|example| model.learn(example)).collect();
    (model, verdicts)
}

fn mean_of(model: &Model, examples: &[Example], figure: impl Fn(f64, Interval) -> f64) -> f64 {
    let figures = examples.iter().map(|it| figure(it.target, model.predict(&it.features, it.prior).unwrap()));
    figures.sum::<f64>() / examples.len() as f64
}

fn relative_error(model: &Model, examples: &[Example]) -> f64 {
    mean_of(model, examples, |truth, predicted| (predicted.expected / truth - 1.0).abs())
}

fn coverage(model: &Model, examples: &[Example]) -> f64 {
    mean_of(model, examples, |truth, it| f64::from((it.low..=it.high).contains(&truth)))
}

#[test]
fn the_blend_comes_near_the_noise_and_beats_the_paper() {
    let (examples, held_out) = (load(1, 100), load(2, 300));
    let paper = Model::fit(Options { method: Method::Paper, ..Options::default() }, &examples).0;
    let errors = [fit(&examples), paper].map(|model| relative_error(&model, &held_out));
    assert!(errors[0] < 0.085 && errors[0] < errors[1] && errors[1] < 0.4, "{errors:?}");
}

#[test]
fn intervals_cover_nine_values_in_ten() {
    for size in [30, 120] {
        let covered =
            (0..8).map(|seed| coverage(&fit(&load(seed, size)), &load(100 + seed, 150))).sum::<f64>();
        assert!((0.85..=0.95).contains(&(covered / 8.0)), "{} of {size}", covered / 8.0);
    }
}

#[test]
fn intervals_widen_away_from_the_samples() {
    let model = fit(&load(1, 100));
    let widths = [2e4, 1e5, 1e6].map(|rate| model.predict(&[rate, 4.0, 2.0, 0.5], None).unwrap());
    let widths = widths.map(|it| it.high / it.low);
    assert!(1.2 * widths[0] < widths[1] && widths[1] < widths[2], "{widths:?}");
}

#[test]
fn faulty_samples_are_caught_and_sound_ones_kept() {
    let mut examples = load(3, 500);
    let is_faulty = |row: usize| row % 50 == 49;
    for (row, example) in examples.iter_mut().enumerate().filter(|(row, _)| is_faulty(*row)) {
        example.target *= if row % 100 == 49 { 3.0 } else { 1.0 / 3.0 };
    }
    for (model, verdicts) in
        [Model::fit(Options::default(), &examples), streamed(Options::default(), &examples)]
    {
        let dropped = (0..500).filter(|row| verdicts[*row] == Verdict::Outlier);
        let (caught, lost): (Vec<usize>, Vec<usize>) = dropped.partition(|row| is_faulty(*row));
        assert!(caught.len() >= 9 && lost.len() < 10, "caught {caught:?} and lost {lost:?}");
        assert_eq!(model.regime_changes(), 0);
        assert!((0.85..=0.95).contains(&coverage(&model, &load(4, 400))));
    }
}

#[test]
fn a_new_regime_is_learned_within_twenty_samples() {
    let (mut model, held_out) = (fit(&load(1, 200)), load(2, 200));
    let usual = relative_error(&model, &held_out);
    for (seed, factor, added) in [(3, 3.0, 0.0), (4, 0.5, 0.0), (5, 0.75, 0.0), (6, 1.0, 1.0)] {
        let change = |example: &Example| factor * example.target + added;
        changed(&load(seed, 20), change).iter().for_each(|example| _ = model.learn(example));
        let error = relative_error(&model, &changed(&held_out, change));
        assert!(error < 1.25 * usual, "times {factor} plus {added}: {error} against {usual}");
    }
    assert_eq!(model.regime_changes(), 4);
}

#[test]
fn a_prior_carries_predictions_far_past_the_samples() {
    let at = |rate: f64| Example { prior: Some(rate * 1e-4), ..Example::new(vec![rate], rate * 1.3e-4) };
    let (model, _) = streamed(Options::default(), &Vec::from_iter((10..30).map(|step| at(f64::from(step)))));
    assert!(relative_error(&model, &[at(3000.0)]) < 0.01);
    assert_eq!(model.predict(&[20.0], None), None);
}

#[test]
fn targets_may_be_constant_zero_or_of_either_sign() {
    let targets: [fn(&Example) -> f64; 4] =
        [|_| 0.0, |_| -7.0, |it| it.target - 1.5, |it| (it.target - 1.5).max(0.0)];
    for target in targets {
        let (model, held_out) = (fit(&changed(&load(1, 80), target)), changed(&load(2, 100), target));
        let error = mean_of(&model, &held_out, |truth, predicted| (truth - predicted.expected).abs());
        assert!(error < 0.16 && coverage(&model, &held_out) > 0.75, "{error}");
    }
}

#[test]
fn unusable_examples_change_nothing() {
    let mut model = fit(&load(1, 10));
    let before = postcard::to_stdvec(&model).unwrap();
    for (features, target) in [(vec![1.0; 4], f64::NAN), (vec![f64::INFINITY; 4], 1.0), (vec![1.0], 1.0)] {
        assert_eq!(model.learn(&Example::new(features, target)), Verdict::Unusable);
    }
    assert_eq!(postcard::to_stdvec(&model).unwrap(), before);
}

#[test]
fn a_restored_model_goes_on_as_the_original_does() {
    for method in [Method::Blend, Method::Paper] {
        let (examples, options) = (load(1, 60), Options { method, seed: 9, ..Options::default() });
        let stored = postcard::to_stdvec(&streamed(options, &examples[..40]).0).unwrap();
        let mut restored: Model = postcard::from_bytes(&stored).unwrap();
        examples[40..].iter().for_each(|example| _ = restored.learn(example));
        let original = streamed(options, &examples).0;
        assert!(postcard::to_stdvec(&restored).unwrap() == postcard::to_stdvec(&original).unwrap());
    }
}

#[test]
fn memory_stops_growing_once_the_window_is_full() {
    let size = |count| {
        let (model, _) = streamed(Options { window: 40, ..Options::default() }, &load(1, count));
        postcard::to_stdvec(&model).unwrap().len() as f64
    };
    assert!(size(400) < 1.15 * size(60));
}

#[test]
fn classifiers_beat_the_majority_and_survive_being_stored() {
    for method in [Method::Blend, Method::Paper] {
        let mut classifier = ThresholdClassifier::new(Options { method, ..Options::default() });
        assert_eq!(classifier.chance(&[1.0; 4]), None);
        load(1, 150).iter().for_each(|it| classifier.learn(&it.features, it.target < 1.5, None));
        let restored: ThresholdClassifier =
            postcard::from_bytes(&postcard::to_stdvec(&classifier).unwrap()).unwrap();
        let right = load(2, 200).into_iter().filter(|it| {
            assert_eq!(restored.chance(&it.features), classifier.chance(&it.features));
            (restored.chance(&it.features).unwrap() > 0.5) == (it.target < 1.5)
        });
        assert!(right.count() >= 170, "{method:?}");
    }
}
