//! The numbers that accumulators hold, as a checkpoint holds them.

use arrow::datatypes::i256;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub trait Number {
    type Stored: Serialize + DeserializeOwned;

    fn stored(self) -> Self::Stored;

    fn restored(stored: Self::Stored) -> Self;
}

macro_rules! stored_as_itself {
    ($($number:ty),*) => {$(
        impl Number for $number {
            type Stored = Self;

            fn stored(self) -> Self {
                self
            }

            fn restored(stored: Self) -> Self {
                stored
            }
        }
    )*};
}

stored_as_itself!(i32, i64, i128, f64);

/// Its low half and its high half. The first is signed too, so that a small negative number is short.
impl Number for i256 {
    type Stored = (i128, i128);

    fn stored(self) -> Self::Stored {
        let (low, high) = self.to_parts();
        (low as i128, high)
    }

    fn restored((low, high): Self::Stored) -> Self {
        Self::from_parts(low as u128, high)
    }
}
