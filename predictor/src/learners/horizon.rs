//! How much of the past the paper's learners keep.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Horizon {
    /// Small, and soon forgets, so that it follows a running topology.
    #[default]
    Recent,
    /// As in the paper: nothing fades, and only the neighbours' window and the trees' size are bounded.
    Published,
}

impl Horizon {
    pub fn pick<T>(self, recent: T, published: T) -> T {
        if self == Self::Recent { recent } else { published }
    }
}
