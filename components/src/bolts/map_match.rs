use std::path::PathBuf;

use arrow::datatypes::DataType;
use orientstream_runtime::Route;
use orientstream_spec::manifest::{PathSetting, Period, Placed};
use orientstream_spec::{choice_setting, scalar_setting, settings};

use crate::map_matching::{ADDED_FIELDS, MapMatching, Method, Model, RoadFiles};
use crate::plan::Site;
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::types::{TIMESTAMP, show_type};

settings! {
    /// Matches each vehicle's GPS points to roads. It adds `road`, `speed` in km/h, and `roads`, the list of
    /// those entered since the vehicle's last point. A point that is near no road has a null `road`.
    pub struct MapMatch {
        /// A GeoJSON file whose lines are the roads.
        roads: Option<PathSetting>,
        /// The GeoJSON property that names a road. Left out, it is the feature's `id`, or else its number.
        road_id: Option<String>,
        /// In place of `roads`, a table of longitudes and latitudes.
        nodes: Option<PathSetting>,
        /// With `nodes`, a table of one-way roads, each from one node to another. Rows count from 0.
        arcs: Option<PathSetting>,
        /// The field that tells vehicles apart.
        vehicle: Placed<String> = "vehicle",
        /// The field with the latitude in degrees.
        latitude: Placed<String> = "latitude",
        /// The field with the longitude in degrees.
        longitude: Placed<String> = "longitude",
        /// The field with the point's timestamp.
        time: Placed<String> = "time",
        /// `hmm` finds the likeliest route. `nearest` takes each point's nearest road.
        method: Method = "hmm",
        /// The standard deviation of a point's position.
        gps_error: Metres = "8m",
        /// How far from a point its road may be.
        radius: Metres = "50m",
        /// The longest that a point waits for later ones to settle its road.
        max_lag: Period = "30s",
        /// A vehicle that is silent for longer is forgotten.
        idle_timeout: Period = "5m",
        /// Goes before the names of the added fields.
        prefix: Option<String>,
    }
}

choice_setting!(Method { "hmm" => Method::Hmm, "nearest" => Method::Nearest });

#[derive(Clone, Copy, Debug)]
struct Metres(f64);

scalar_setting!(Metres, "a distance from `0.1m` to `1000m`", |text| {
    let metres = text.trim().strip_suffix('m')?.trim().parse().ok()?;
    (0.1..=1000.0).contains(&metres).then_some(Metres(metres))
});

impl ComponentType for MapMatch {
    fn plan(self, site: &mut Site) -> Option<()> {
        let files = self.files(site);
        let inputs = site.inputs()?;
        let shape = &inputs.shape;
        site.require_append_only(shape)?;
        let vehicle = site.key_columns(shape, std::slice::from_ref(&self.vehicle), "tells vehicles apart by");
        let [latitude, longitude] = [&self.latitude, &self.longitude]
            .map(|it| typed(site, shape, it, "a number", DataType::is_numeric));
        let time = typed(site, shape, &self.time, "a timestamp", |kind| *kind == TIMESTAMP);
        let names = ADDED_FIELDS.map(|name| format!("{}{name}", self.prefix.as_deref().unwrap_or_default()));
        if let Some(taken) = names.iter().find(|name| shape.find(name).is_some()) {
            let message = format!("adds the field `{taken}`, which its input already has");
            return site.refuse(site.component.id.place, &message, "add, say, `prefix: matched_`");
        }
        let vehicle = vehicle?[0];
        let route = match site.written_route(shape)? {
            None => Route::Fields(vec![vehicle]),
            Some(it) if [Route::Global, Route::Fields(vec![vehicle])].contains(&it.value) => it.value,
            Some(written) => {
                let message = "has a `grouping` that would divide a vehicle's points among its executors";
                return site.refuse(written.place, message, "leave `grouping` out");
            }
        };
        let model = Model {
            method: self.method,
            gps_error: self.gps_error.0,
            radius: self.radius.0,
            max_lag: self.max_lag.0.as_micros() as i64,
            idle_timeout: self.idle_timeout.0.as_micros() as i64,
        };
        let (files, latitude, longitude, time) = (files?, latitude?, longitude?, time?);
        MapMatching { files, model, vehicle, latitude, longitude, time, names }.add(site, &inputs, route);
        Some(())
    }
}

impl MapMatch {
    fn files(&self, site: &mut Site) -> Option<RoadFiles> {
        match (&self.roads, &self.nodes, &self.arcs, &self.road_id) {
            (Some(roads), None, None, id) => {
                Some(RoadFiles::GeoJson { path: file(site, roads)?, id_property: id.clone() })
            }
            (None, Some(nodes), Some(arcs), None) => {
                Some(RoadFiles::Tables { nodes: file(site, nodes)?, arcs: file(site, arcs)? })
            }
            _ => site.refuse(
                site.component.id.place,
                "needs one road network",
                "give either `roads`, with any `road_id`, or both `nodes` and `arcs`",
            ),
        }
    }
}

fn file(site: &mut Site, written: &PathSetting) -> Option<PathBuf> {
    let Some(path) = written.resolve(site.folder) else {
        return site.refuse(written.place, "cannot read roads from standard input", "name a file");
    };
    site.uses_file(Some(path.clone()), written.place, false);
    if !site.options.check_only && !path.exists() {
        let message = format!("reads roads from {}, which does not exist", path.display());
        return site.refuse(written.place, &message, "correct the path");
    }
    Some(path)
}

fn typed(
    site: &mut Site,
    shape: &Shape,
    name: &Placed<String>,
    wanted: &str,
    fits: fn(&DataType) -> bool,
) -> Option<usize> {
    let column = site.column(shape, name, "reads")?;
    if fits(shape.data_type(column)) {
        return Some(column);
    }
    let message =
        format!("needs `{}` to be {wanted}, not {}", name.value, show_type(shape.data_type(column)));
    site.refuse(name.place, &message, "change its type in `fields`, or convert it with a `select` bolt")
}
