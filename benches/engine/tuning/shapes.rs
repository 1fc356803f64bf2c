//! Made-up loads of an hour. Only their shape counts, since each is scaled to the machine.

use orientstream_sidecar::simulator::Trace;

pub fn steps() -> Trace {
    Trace([1.0, 4.0, 1.0, 2.0, 8.0, 10.0, 5.0, 1.0, 10.0, 3.0, 6.0, 1.0].map(|rate| (300.0, rate)).into())
}

/// Tenfold up and down again: in 20 minutes each way, then in 8, then in 2.
pub fn ramps() -> Trace {
    let hill = |seconds: i32| {
        (-seconds..seconds).map(move |at| (1.0, 10.0 - 9.0 * f64::from(at.abs()) / f64::from(seconds)))
    };
    Trace([1200, 480, 120].into_iter().flat_map(hill).collect())
}

/// A spike every six minutes, of 5 s to a minute.
pub fn spikes() -> Trace {
    let spikes = [(10.0, 5.0), (30.0, 3.0), (5.0, 10.0), (60.0, 6.0), (20.0, 10.0)].repeat(2);
    Trace(spikes.into_iter().flat_map(|(seconds, rate)| [(360.0 - seconds, 1.5), (seconds, rate)]).collect())
}
