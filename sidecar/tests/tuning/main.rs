//! The whole sidecar, driven against a queueing simulation.

mod both_stores;
mod brakes;
mod calibration;
mod clusters;
mod faults;
mod limits;
mod modes;
mod optional;
mod predictions;
mod replay;
mod scaling;
mod search;
mod sharing;
mod simulation;
mod storage;
mod topologies;
mod training;
mod verification;
