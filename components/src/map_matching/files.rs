//! Reads a road network from GeoJSON, or from a table of nodes and a table of arcs.

use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use serde_json::Value;

use super::network::{Network, NetworkBuilder, position};

pub enum RoadFiles {
    GeoJson { path: PathBuf, id_property: Option<String> },
    Tables { nodes: PathBuf, arcs: PathBuf },
}

impl RoadFiles {
    /// The error names the file, the place in it and the fix.
    pub(super) fn read(&self) -> Result<Network, String> {
        let mut builder = NetworkBuilder::default();
        let (path, fix) = match self {
            Self::GeoJson { path, id_property } => {
                let read = read_geojson(&text_of(path)?, id_property.as_deref(), &mut builder);
                read.map_err(|why| format!("{}: {why}", path.display()))?;
                (path, "a road is a LineString or MultiLineString feature")
            }
            Self::Tables { nodes, arcs } => {
                read_tables(nodes, arcs, &mut builder)?;
                (arcs, "a road is a line with the numbers of two nodes")
            }
        };
        builder.build().ok_or_else(|| format!("{} has no roads; {fix}", path.display()))
    }
}

fn text_of(path: &Path) -> Result<String, String> {
    let mut text = std::fs::read_to_string(path).map_err(|error| {
        format!("cannot read roads from {}: {error}; name a file in UTF-8", path.display())
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

fn read_tables(nodes: &Path, arcs: &Path, builder: &mut NetworkBuilder) -> Result<(), String> {
    let mut count = 0;
    each_pair(nodes, "a longitude and then a latitude", |_, [longitude, latitude]| {
        count = builder.node(position(longitude, latitude)?) + 1;
        Ok(())
    })?;
    each_pair(arcs, "the numbers of two nodes, counting from 0", |row, [from, to]: [u32; 2]| {
        if from.max(to) >= count {
            return Err(format!("there is no node {}, since {} has {count}", from.max(to), nodes.display()));
        }
        builder.road(row.to_string());
        builder.connect(from, to, false);
        Ok(())
    })
}

/// Visits the rows that are not blank, with their numbers from 0.
fn each_pair<T: std::str::FromStr>(
    path: &Path,
    expected: &str,
    mut visit: impl FnMut(usize, [T; 2]) -> Result<(), String>,
) -> Result<(), String> {
    let text = text_of(path)?;
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    for (row, (line, number)) in lines.enumerate() {
        let mut cells = line.split(['\t', ' ', ',', ';']).filter(|it| !it.is_empty()).map(str::parse);
        let visited = match (cells.next(), cells.next(), cells.next()) {
            (Some(Ok(first)), Some(Ok(second)), None) => visit(row, [first, second]),
            _ => Err(format!("cannot read `{}`", line.chars().take(60).collect::<String>())),
        };
        let place = || format!("{}:{number}", path.display());
        visited.map_err(|why| format!("{}: {why}; each line has {expected}, with no header", place()))?;
    }
    Ok(())
}

/// Takes a feature collection, or features one after another.
fn read_geojson(text: &str, id_property: Option<&str>, builder: &mut NetworkBuilder) -> Result<(), String> {
    let mut reader = Features { builder, id_property, junctions: HashMap::new() };
    let mut number = 0;
    for document in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        let document = document.map_err(|error| format!("it is not GeoJSON: {error}"))?;
        for feature in document["features"].as_array().map_or(std::slice::from_ref(&document), Vec::as_slice)
        {
            reader.add(feature, number).map_err(|why| format!("feature {number}, counting from 0: {why}"))?;
            number += 1;
        }
    }
    Ok(())
}

struct Features<'a> {
    builder: &'a mut NetworkBuilder,
    id_property: Option<&'a str>,
    /// Roads meet where they share a coordinate, to about a centimetre.
    junctions: HashMap<[i64; 2], u32>,
}

impl Features<'_> {
    fn add(&mut self, feature: &Value, number: usize) -> Result<(), String> {
        let (geometry, properties) = (&feature["geometry"], &feature["properties"]);
        let lines = match (geometry["type"].as_str(), &geometry["coordinates"]) {
            (Some("MultiLineString"), Value::Array(lines)) => lines.as_slice(),
            (Some("LineString" | "MultiLineString"), line) => std::slice::from_ref(line),
            // Maps also hold points and areas.
            _ => return Ok(()),
        };
        let id = match self.id_property {
            Some(name) => plain(&properties[name])
                .ok_or_else(|| format!("it has no property `{name}`; correct `road_id`"))?,
            None => plain(&feature["id"]).or_else(|| plain(&properties["id"])).unwrap_or(number.to_string()),
        };
        self.builder.road(id);
        let oneway = plain(&properties["oneway"]).unwrap_or_default().to_lowercase();
        for line in lines {
            let line = line.as_array().ok_or("its `coordinates` are not a list of positions")?;
            let nodes = line.iter().map(|it| self.node(it)).collect::<Result<Vec<_>, _>>()?;
            for pair in nodes.windows(2).filter(|pair| pair[0] != pair[1]) {
                match oneway.as_str() {
                    "yes" | "true" | "1" => self.builder.connect(pair[0], pair[1], false),
                    "-1" | "reverse" => self.builder.connect(pair[1], pair[0], false),
                    _ => self.builder.connect(pair[0], pair[1], true),
                }
            }
        }
        Ok(())
    }

    fn node(&mut self, written: &Value) -> Result<u32, String> {
        const FIX: &str = "a position is [longitude, latitude] in degrees of WGS 84";
        let (Some(longitude), Some(latitude)) = (written[0].as_f64(), written[1].as_f64()) else {
            return Err(format!("it has a position that is not two numbers; {FIX}"));
        };
        let position = position(longitude, latitude).map_err(|why| format!("{why}; {FIX}"))?;
        let rounded = [longitude, latitude].map(|degrees| (degrees * 1e7).round() as i64);
        Ok(*self.junctions.entry(rounded).or_insert_with(|| self.builder.node(position)))
    }
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
