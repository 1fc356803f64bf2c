//! The whole sidecar, driven against a queueing simulation.

mod faults;
mod limits;
mod modes;
mod optional;
mod predictions;
mod scaling;
mod simulation;
mod storage;
mod topologies;
mod training;
