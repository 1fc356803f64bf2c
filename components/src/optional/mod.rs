//! The input of optional queries. The primary's reader is their *lead*: a `skip` query gets its blocks through a
//! tap, and a `catch_up` query reads the same source again behind it.

mod books;
mod catching_up;
mod file_starts;
mod gap_log;
mod lead;
mod ledger;
mod partial;
mod rereading;
mod skipping;
mod suspects;
mod tap;

use std::sync::Arc;

use orientstream_runtime::Reach;
use orientstream_spec::{Coverage, Gap};

pub use self::books::Books;
pub use self::catching_up::CatchUp;
pub use self::lead::Lead;
pub use self::partial::{Marking, PARTIAL, WindowReach, marking_stage};
pub use self::skipping::Skip;
pub use self::suspects::{Suspects, gaps_stage};
pub use self::tap::Tap;

/// One spout of an optional query. It lasts through the query's restarts.
#[derive(Clone)]
pub enum Intake {
    Skip(Arc<Skip>),
    CatchUp(Arc<CatchUp>),
}

/// All the spouts of one query.
pub struct Intakes(pub Vec<Intake>);

impl Intakes {
    fn each(&self) -> impl Iterator<Item = &dyn Reach> {
        self.0.iter().map(|intake| match intake {
            Intake::Skip(skip) => &**skip as &dyn Reach,
            Intake::CatchUp(catch_up) => &**catch_up,
        })
    }
}

impl Reach for Intakes {
    fn coverage(&self) -> Coverage {
        self.each().map(Reach::coverage).sum()
    }

    fn arrived(&self) -> u64 {
        self.each().map(Reach::arrived).sum()
    }

    fn is_level(&self) -> bool {
        self.each().all(Reach::is_level)
    }

    fn gaps(&self) -> Vec<Gap> {
        self.each().flat_map(Reach::gaps).collect()
    }

    fn cut_off(&self) -> Vec<String> {
        self.each().flat_map(Reach::cut_off).collect()
    }
}
