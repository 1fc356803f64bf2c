//! The folds, and which accumulator runs each.

use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType, i256,
};

use super::accumulators::{Accumulator, Counts, extremes, sums};
use super::distinct::DistinctCounts;
use super::multiset::Multisets;
use super::percentiles::Percentiles;
use super::spread::Spreads;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    /// Of values that are not null, or with no argument of rows.
    Count,
    /// Adds up counts.
    Total,
    /// Exact numbers add up in 256 bits, which no stream can overflow.
    Sum,
    Min,
    Max,
    CountDistinct,
    SumDistinct,
    ApproxDistinct,
    /// Of floats, at a fraction from 0 to 1.
    Percentile(f64),
    /// The sum of floats' squared distances from their mean.
    Spread,
}

impl Fold {
    pub fn result_type(self, argument: &DataType) -> DataType {
        match (self, argument) {
            (Fold::Count | Fold::Total | Fold::CountDistinct | Fold::ApproxDistinct, _) => DataType::Int64,
            (Fold::Sum, DataType::Int32 | DataType::Int64) => DataType::Decimal256(76, 0),
            (Fold::Sum, DataType::Decimal128(_, scale)) => DataType::Decimal256(76, *scale),
            (Fold::SumDistinct, _) => Fold::Sum.result_type(argument),
            (Fold::Sum | Fold::Min | Fold::Max | Fold::Percentile(_) | Fold::Spread, other) => other.clone(),
        }
    }

    /// Checkpoints order the folds by this.
    pub(super) fn name(self) -> String {
        let name = match self {
            Fold::Count => "count",
            Fold::Total => "total",
            Fold::Sum => "sum",
            Fold::Min => "min",
            Fold::Max => "max",
            Fold::CountDistinct => "count distinct",
            Fold::SumDistinct => "sum distinct",
            Fold::ApproxDistinct => "sketch distinct",
            Fold::Percentile(fraction) => return format!("percentile {fraction}"),
            Fold::Spread => "spread",
        };
        name.to_owned()
    }

    /// The fold that combines this one's results, if there is one.
    pub fn merger(self) -> Option<Fold> {
        match self {
            Fold::Count | Fold::Total => Some(Fold::Total),
            Fold::Sum | Fold::Min | Fold::Max => Some(self),
            Fold::CountDistinct
            | Fold::SumDistinct
            | Fold::ApproxDistinct
            | Fold::Percentile(_)
            | Fold::Spread => None,
        }
    }

    /// `retracts` says whether values may be taken back.
    pub fn accumulator(self, argument: &DataType, retracts: bool) -> Box<dyn Accumulator> {
        let (kind, largest) = (self.result_type(argument), self == Fold::Max);
        match (self, argument) {
            (Fold::Count | Fold::Total, _) => Box::new(Counts::new(self == Fold::Total)),
            (Fold::Sum, DataType::Int32) => sums::<Int32Type, Decimal256Type>(kind, i256::from),
            (Fold::Sum, DataType::Int64) => sums::<Int64Type, Decimal256Type>(kind, i256::from),
            (Fold::Sum, DataType::Decimal128(..)) => {
                sums::<Decimal128Type, Decimal256Type>(kind, i256::from_i128)
            }
            (Fold::Sum, DataType::Decimal256(..)) => sums::<Decimal256Type, Decimal256Type>(kind, |sum| sum),
            (Fold::Sum, _) if retracts => Box::new(super::exact_sum::ExactSums::default()),
            (Fold::Sum, _) => sums::<Float64Type, Float64Type>(kind, |sum| sum),
            (Fold::ApproxDistinct, _) => Box::new(DistinctCounts::default()),
            (Fold::Percentile(fraction), _) => Box::new(Percentiles::new(fraction)),
            (Fold::Spread, _) => Box::new(Spreads::default()),
            (Fold::CountDistinct | Fold::SumDistinct, _) => Box::new(Multisets::new(self, argument, true)),
            _ if retracts => Box::new(Multisets::new(self, argument, true)),
            (_, DataType::Int32) => extremes::<Int32Type>(kind, largest),
            (_, DataType::Int64) => extremes::<Int64Type>(kind, largest),
            (_, DataType::Float64) => extremes::<Float64Type>(kind, largest),
            (_, DataType::Date32) => extremes::<Date32Type>(kind, largest),
            (_, DataType::Timestamp(..)) => extremes::<TimestampMicrosecondType>(kind, largest),
            (_, DataType::Decimal128(..)) => extremes::<Decimal128Type>(kind, largest),
            _ => Box::new(Multisets::new(self, argument, false)),
        }
    }
}
