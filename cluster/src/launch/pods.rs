//! What is wrong with the workers' pods, and what they should request.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::{Value, json};

/// Scheduling and pulling an image take a moment even when all is well.
const PATIENCE: Duration = Duration::from_secs(15);
const CONTAINER: &str = "worker";
const MEMORY_STEP: f64 = (64 << 20) as f64;
/// A request for memory is lowered only once the need is under this share of it.
const WORTH_LOWERING: f64 = 0.6;
/// Requests that equal the limits would change a pod's class of service, which Kubernetes refuses.
const MOST_OF_LIMIT: f64 = 0.95;

/// Since when each pod, or the set itself, has been hindered.
#[derive(Default)]
pub struct Hindrances(HashMap<String, Instant>);

impl Hindrances {
    /// One that has lasted.
    pub fn review(&mut self, set: &str, replicas: usize, pods: &[Pod]) -> Option<String> {
        let of_pod = |pod: &Pod| {
            let name = pod.metadata.name.clone()?;
            Some((name.clone(), format!("pod `{name}` {}", hindrance(pod)?)))
        };
        let mut now = BTreeMap::from_iter(pods.iter().filter_map(of_pod));
        if pods.len() < replicas {
            let message = format!("`{set}` has {} of its {replicas} pods; its events say why", pods.len());
            now.insert(String::new(), message);
        }
        self.0.retain(|name, _| now.contains_key(name));
        now.retain(|name, _| self.0.entry(name.clone()).or_insert_with(Instant::now).elapsed() >= PATIENCE);
        now.into_values().next()
    }
}

fn hindrance(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let condition = |kind: &str, value: &str| {
        let found = status.conditions.iter().flatten().find(|it| it.type_ == kind && it.status == value)?;
        found.message.clone().or(found.reason.clone())
    };
    let waiting =
        status.container_statuses.iter().flatten().find_map(|it| it.state.as_ref()?.waiting.as_ref());
    let waiting = waiting.and_then(|it| it.message.clone().or(it.reason.clone()));
    match (status.phase.as_deref(), waiting) {
        (Some("Pending"), waiting) => {
            let why = condition("PodScheduled", "False").or(waiting);
            Some(format!("stays pending{}", why.map(|why| format!(": {why}")).unwrap_or_default()))
        }
        (_, Some(why)) => Some(format!("is not running: {why}")),
        _ => condition("PodResizePending", "True").map(|why| format!("does not get what it requests: {why}")),
    }
}

/// The patch that makes a running pod request `threads` and `bytes`, as far as its limits allow.
pub fn resize(pod: &Pod, (threads, bytes): (u32, u64)) -> Option<Value> {
    pod.status
        .as_ref()
        .filter(|it| it.phase.as_deref() == Some("Running") && pod.metadata.deletion_timestamp.is_none())?;
    let resources =
        pod.spec.as_ref()?.containers.iter().find(|it| it.name == CONTAINER)?.resources.as_ref()?;
    let read = |all: &Option<BTreeMap<String, Quantity>>, name: &str| amount(&all.as_ref()?.get(name)?.0);
    let [cpu, memory] = ["cpu", "memory"].map(|name| read(&resources.requests, name).unwrap_or(0.0));
    let [most_cpu, most_memory] =
        ["cpu", "memory"].map(|name| read(&resources.limits, name).unwrap_or(f64::MAX));
    // Its owner has asked for a guaranteed pod, which it would no longer be.
    if (cpu, memory) == (most_cpu, most_memory) {
        return None;
    }
    let needed = ((bytes as f64 / MEMORY_STEP).ceil() * MEMORY_STEP).min(MOST_OF_LIMIT * most_memory);
    let wanted = if (WORTH_LOWERING * memory..=memory).contains(&needed) { memory } else { needed };
    let show = |cpu: f64, memory: f64| json!({"cpu": format!("{:.0}m", 1e3 * cpu), "memory": format!("{:.0}Mi", memory / f64::from(1 << 20))});
    let requests = show(f64::from(threads).min(most_cpu), wanted);
    let patch = json!({"spec": {"containers": [{"name": CONTAINER, "resources": {"requests": requests}}]}});
    (requests != show(cpu, memory)).then_some(patch)
}

/// Of a quantity such as `500m` or `2Gi`.
fn amount(quantity: &str) -> Option<f64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let suffix = &quantity[number.len()..];
    let power = |letters: &str| Some(letters.find(suffix.chars().next()?)? as i32 + 1);
    let unit = match suffix {
        "" => 1.0,
        "m" => 1e-3,
        _ if suffix.ends_with('i') => 1024f64.powi(power("KMGTPE")?),
        _ => 1000f64.powi(power("kMGTPE")?),
    };
    Some(number.parse::<f64>().ok()? * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(status: Value) -> Pod {
        let resources =
            json!({"requests": {"cpu": "1", "memory": "256Mi"}, "limits": {"cpu": "2500m", "memory": "1Gi"}});
        let spec = json!({"containers": [{"name": "worker", "resources": resources}]});
        serde_json::from_value(json!({"metadata": {"name": "w-0"}, "spec": spec, "status": status})).unwrap()
    }

    #[test]
    fn requests_follow_the_need_within_the_limits_and_not_its_every_move() {
        let requests = |threads, mebibytes: u64| {
            let patch = resize(&pod(json!({"phase": "Running"})), (threads, mebibytes << 20));
            patch.map(|it| it["spec"]["containers"][0]["resources"]["requests"].to_string())
        };
        assert_eq!([requests(1, 250), requests(1, 150)], [None, None]);
        assert_eq!(requests(1, 100).unwrap(), r#"{"cpu":"1000m","memory":"128Mi"}"#);
        assert_eq!(requests(8, 5000).unwrap(), r#"{"cpu":"2500m","memory":"973Mi"}"#);
        assert_eq!(resize(&pod(json!({"phase": "Pending"})), (2, 1)), None);
        assert_eq!(["1k", "1e3", "2G", "x"].map(amount), [Some(1e3), Some(1e3), Some(2e9), None]);
    }

    #[test]
    fn a_pod_that_is_not_at_work_says_why() {
        let crashing = json!([{"name": "worker", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
        let deferred = json!([{"type": "PodResizePending", "status": "True", "reason": "Deferred"}]);
        let statuses = [
            json!({"phase": "Running"}),
            json!({"phase": "Running", "containerStatuses": crashing}),
            json!({"phase": "Running", "conditions": deferred}),
        ];
        let found = statuses.map(|status| hindrance(&pod(status)).unwrap_or_default());
        assert_eq!(
            found,
            ["", "is not running: CrashLoopBackOff", "does not get what it requests: Deferred"]
        );
    }
}
