//! A manifest rewritten so that running it leaves no trace: its sinks discard, and its spouts keep our pace.

use orientstream_components::{Loaded, Options, load_bytes};
use orientstream_runtime::Body;
use orientstream_spec::manifest::{Node, Problems, Value as Yaml, parse_yaml};
use orientstream_spec::units::parse_rate;
use serde_json::{Map, Value, json};

use super::paced::Paced;
use super::trial::Order;
use crate::exit::Exit;

/// No offset is ever committed. This only keeps the real group's name out of the requests.
const GROUP: &str = "orientstream.profile";

pub fn plan(order: &Order) -> Result<Loaded, Exit> {
    plan_with(order, Options { set: order.set.clone(), ..Options::default() })
}

pub fn plan_with(order: &Order, options: Options) -> Result<Loaded, Exit> {
    let written = parse_yaml(&order.manifest, &mut Problems::default()).map(|root| as_json(&root));
    let Some(Value::Object(mut manifest)) = written else {
        return Err(Exit::Usage(format!("{} is not a manifest", order.path.display())));
    };
    manifest.remove("guarantee");
    components(&mut manifest, "sinks").into_iter().for_each(|(_, sink)| disarm(sink));
    let spouts = components(&mut manifest, "spouts");
    let stated = spouts.iter().map(|(_, spout)| parse_rate(spout.get("rate")?.as_str()?));
    let weights = stated.collect::<Option<Vec<f64>>>().unwrap_or(vec![1.0; spouts.len()]);
    let mut topics = Vec::new();
    for ((id, spout), weight) in spouts.into_iter().zip(&weights) {
        let rate = order.rate.map(|rate| rate * weight / weights.iter().sum::<f64>());
        spout.retain(|key, _| key != "rate" && key != "follow");
        if spout.get("type") == Some(&json!("kafka")) {
            spout.extend([("start".to_owned(), json!("earliest")), ("group".to_owned(), json!(GROUP))]);
            // A topic that has been read to its end would pass for a slow topology.
            spout.extend(options.sharing.is_none().then(|| ("stop_at_end".to_owned(), json!(true))));
            topics.push((id.clone(), rate));
        } else if spout.get("type").and_then(Value::as_str).is_some_and(|kind| kind.contains("${")) {
            return Err(Exit::Usage(format!("to profile spout `{id}`, write out its `type`")));
        } else if let Some(rate) = rate {
            spout.insert("rate".to_owned(), json!(format!("{rate}/s")));
        }
    }
    let mut loaded =
        load_bytes(json!(manifest).to_string().as_bytes(), &order.path, &options).map_err(|rejected| {
            // Places in the rewritten manifest would mislead.
            let problems =
                rejected.problems.iter().map(|it| format!("{}: {}\n  {}", rejected.file, it.message, it.fix));
            Exit::Usage(Vec::from_iter(problems).join("\n"))
        })?;
    // Models are of the primary query, which is all that the sidecar sizes.
    loaded.plan.optional.clear();
    for mut operator in std::mem::take(&mut loaded.plan.operators) {
        let component = operator.id.split('/').next().unwrap_or_default();
        if operator.traits.reads_once {
            return Err(Exit::Usage(format!(
                "spout `{component}` reads standard input or a pipe, which each trial cannot read again; give it a file"
            )));
        }
        operator.body = match (operator.body, topics.iter().find(|(id, _)| id == component)) {
            (Body::Spout(open), Some(&(_, rate))) => {
                Body::Spout(Box::new(move |context| Ok(Box::new(Paced::new(open(context)?, rate)))))
            }
            (body, _) => body,
        };
        loaded.plan.operators.push(operator);
    }
    Ok(loaded)
}

fn components<'a>(
    manifest: &'a mut Map<String, Value>,
    section: &str,
) -> Vec<(&'a String, &'a mut Map<String, Value>)> {
    let all = manifest.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
    all.filter_map(|(id, component)| Some((id, component.as_object_mut()?))).collect()
}

/// A file sink still encodes, as that is most of its cost. Any other kind only counts.
fn disarm(sink: &mut Map<String, Value>) {
    if sink.get("type") == Some(&json!("file")) {
        sink.retain(|key, _| key != "if_exists");
        let by_name = sink.get("path").and_then(Value::as_str).and_then(|path| path.rsplit_once('.'));
        if let Some(format @ ("csv" | "tsv")) = by_name.map(|(_, ending)| ending.to_lowercase()).as_deref() {
            sink.entry("format").or_insert(json!(format));
        }
        sink.insert("path".to_owned(), json!("/dev/null"));
    } else {
        sink.retain(|key, _| key == "from" || key == "optional");
        sink.insert("type".to_owned(), json!("count"));
    }
}

fn as_json(node: &Node) -> Value {
    match &node.value {
        Yaml::Null => Value::Null,
        Yaml::Text(text) => json!(text.text),
        Yaml::List(items) => items.iter().map(as_json).collect(),
        Yaml::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), as_json(&entry.node))).collect(),
    }
}
