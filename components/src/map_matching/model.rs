//! How points are matched: the settings of the model.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Hmm,
    Nearest,
}

#[derive(Clone, Copy)]
pub struct Model {
    pub method: Method,
    /// The standard deviation of a point, in metres.
    pub gps_error: f64,
    pub radius: f64,
    /// In microseconds, as is the timeout.
    pub max_lag: i64,
    pub idle_timeout: i64,
}

impl Model {
    /// How often silent vehicles are looked for.
    pub fn sweep_interval(&self) -> i64 {
        self.max_lag / 5
    }

    /// How long a point waits for later ones. With the wait for a sweep, that makes `max_lag`.
    pub fn horizon(&self) -> i64 {
        self.max_lag - self.sweep_interval()
    }

    /// The longest route that is tried between points this far apart.
    pub fn longest_route(&self, straight: f64) -> f64 {
        3.0 * (straight + self.radius)
    }

    /// What the costs and the states of undecided points depend on. The two waits may change.
    pub fn facets(&self) -> [(&'static str, String); 3] {
        [
            ("method", if self.method == Method::Hmm { "hmm" } else { "nearest" }.to_owned()),
            ("gps_error", format!("{}m", self.gps_error)),
            ("radius", format!("{}m", self.radius)),
        ]
    }
}
