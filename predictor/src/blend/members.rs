//! The blend's learners, each on its own scale.

use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::forest::{BoostedTrees, ExtraTrees};
use super::kernel::{Kernel, Shape};
use super::process::Process;
use super::scales::Response;
use super::training::Training;

#[derive(Clone, Copy)]
enum Recipe {
    Process(Shape),
    /// Extra trees that have the prediction of the process before them as one more input. They follow
    /// its trend, and mend it where it is wrong.
    GuidedTrees,
    ExtraTrees,
    BoostedTrees,
}

/// A name, a recipe, and whether it learns the target's square root, which weighs large values more than
/// the logarithm does.
const RECIPES: [(&str, Recipe, bool); 8] = [
    ("rough_process", Recipe::Process(Shape::Rough), true),
    ("smooth_process", Recipe::Process(Shape::Radial), false),
    ("factored_process", Recipe::Process(Shape::Factored), false),
    ("guided_trees", Recipe::GuidedTrees, false),
    ("factored_process_root", Recipe::Process(Shape::Factored), true),
    ("guided_trees_root", Recipe::GuidedTrees, true),
    ("extra_trees", Recipe::ExtraTrees, false),
    ("boosted_trees", Recipe::BoostedTrees, false),
];
pub(super) const COUNT: usize = RECIPES.len();

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Learner {
    Process(Process),
    /// With its guide's kernel, which bends the inputs.
    GuidedTrees(ExtraTrees, Kernel),
    ExtraTrees(ExtraTrees),
    BoostedTrees(BoostedTrees),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Members(Vec<(Learner, Response)>);

fn guided(kernel: &Kernel, point: &[f64], guidance: f64) -> Vec<f64> {
    let mut point = kernel.bend(point);
    // Three standard deviations are about as wide as the other inputs' range.
    point.push(guidance / 3.0);
    point
}

impl Members {
    pub fn name(member: usize) -> &'static str {
        RECIPES[member].0
    }

    /// Also gives, for each sample, the level that each member predicts without that sample's fold.
    pub fn fit(
        training: &Training,
        levels: &[f64],
        has_root: bool,
        earlier: Option<&Self>,
        random: &mut Xoshiro256PlusPlus,
    ) -> (Self, Vec<[f64; COUNT]>) {
        let (mut members, mut held_out) = (Self(Vec::new()), vec![[0.0; COUNT]; levels.len()]);
        let mut latest: Vec<f64> = Vec::new();
        for (member, (_, recipe, is_root)) in RECIPES.into_iter().enumerate() {
            let (response, targets) = Response::of(levels, is_root && has_root);
            let learner;
            (learner, latest) = match recipe {
                Recipe::Process(shape) => {
                    let earlier = earlier.map(|earlier| earlier.kernel(member));
                    let (process, held_out) = Process::fit(training, &targets, shape, earlier);
                    (Learner::Process(process), held_out)
                }
                Recipe::GuidedTrees => {
                    let kernel = members.kernel(member - 1);
                    let points = training.points.iter().zip(&latest).map(|(it, by)| guided(kernel, it, *by));
                    let training =
                        Training { points: points.collect(), folds: training.folds.clone(), ..*training };
                    let (trees, held_out) = ExtraTrees::fit(&training, &targets, 0.3, random);
                    (Learner::GuidedTrees(trees, kernel.clone()), held_out)
                }
                Recipe::ExtraTrees => {
                    let (trees, held_out) = ExtraTrees::fit(training, &targets, 0.0, random);
                    (Learner::ExtraTrees(trees), held_out)
                }
                Recipe::BoostedTrees => {
                    let (trees, held_out) = BoostedTrees::fit(training, &targets, random);
                    (Learner::BoostedTrees(trees), held_out)
                }
            };
            held_out.iter_mut().zip(&latest).for_each(|(row, value)| row[member] = response.level(*value));
            members.0.push((learner, response));
        }
        (members, held_out)
    }

    fn kernel(&self, member: usize) -> &Kernel {
        match &self.0[member].0 {
            Learner::Process(process) => &process.kernel,
            _ => unreachable!("{} is not a process", Self::name(member)),
        }
    }

    /// How fast the target changes along each input.
    pub fn rates(&self) -> &[f64] {
        self.kernel(0).rates()
    }

    pub fn levels(&self, point: &[f64]) -> [f64; COUNT] {
        let mut latest = 0.0;
        std::array::from_fn(|member| {
            let (learner, response) = &self.0[member];
            latest = match learner {
                Learner::Process(process) => process.predict(point),
                Learner::GuidedTrees(trees, kernel) => trees.predict(&guided(kernel, point, latest)),
                Learner::ExtraTrees(trees) => trees.predict(point),
                Learner::BoostedTrees(trees) => trees.predict(point),
            };
            response.level(latest)
        })
    }
}
