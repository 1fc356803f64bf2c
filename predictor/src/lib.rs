//! Predicts what each configuration of a topology costs.
