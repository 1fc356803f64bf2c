//! Workers as the pods of a StatefulSet. It sets the set's replicas, and resizes running pods in place, since a change
//! to the template would restart them all.

use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client, Config};
use orientstream_runtime::Failure;
use serde_json::json;
use tokio::runtime::Runtime;

use super::pods::{self, Hindrances};
use super::{Findings, Launcher, Situation};

const TIMEOUT: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(3);
const THROTTLED: u16 = 429;

pub struct Kubernetes {
    name: String,
    sets: Api<StatefulSet>,
    pods: Api<Pod>,
    hindrances: Hindrances,
    /// When it last looked, and what it found.
    last: Option<(Instant, Option<String>)>,
    runtime: Runtime,
}

impl Kubernetes {
    /// Reaches the cluster as `kubectl` would, or else as the pod's service account, in the namespace that these name.
    pub fn connect(stateful_set: &str) -> Result<Self, Failure> {
        let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || "-.".contains(it);
        if !stateful_set.chars().all(is_plain)
            || !stateful_set.starts_with(|it: char| it.is_ascii_alphanumeric())
        {
            return Err(Failure::refusal(format!("no StatefulSet can be called `{stateful_set}`")));
        }
        let cannot = |why: String| {
            Failure::refusal(format!("cannot reach Kubernetes: {why}; set KUBECONFIG, or run in a pod"))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| cannot(error.to_string()))?;
        let client = runtime.block_on(async {
            let mut config = Config::infer().await.map_err(|error| error.to_string())?;
            // A call that is throttled is reported, and made again in its own time.
            config.default_retry = false;
            Client::try_from(config).map_err(|error| error.to_string())
        });
        let client = client.map_err(cannot)?;
        let (sets, pods) = (Api::default_namespaced(client.clone()), Api::default_namespaced(client));
        Ok(Self {
            name: stateful_set.to_owned(),
            sets,
            pods,
            hindrances: Hindrances::default(),
            last: None,
            runtime,
        })
    }

    fn call<T>(&self, purpose: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
        match self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, request).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) if status.code == THROTTLED => {
                Err(format!("Kubernetes throttles the call to {purpose}"))
            }
            Ok(Err(kube::Error::Api(status))) => {
                Err(format!("Kubernetes refuses to {purpose}: {}", status.message))
            }
            Ok(Err(error)) => Err(format!("cannot reach Kubernetes to {purpose}: {error}")),
            Err(_) => Err(format!("Kubernetes does not answer the call to {purpose}")),
        }
    }

    fn inspect(&mut self, situation: &Situation) -> Result<Option<String>, String> {
        let scale =
            self.call(&format!("read the scale of `{}`", self.name), self.sets.get_scale(&self.name))?;
        let replicas = scale.spec.and_then(|spec| spec.replicas).unwrap_or(0) as usize;
        let selector = scale.status.and_then(|status| status.selector).unwrap_or_default();
        let all = self
            .call("list the workers' pods", self.pods.list(&ListParams::default().labels(&selector)))?
            .items;
        let mut trouble = self.hindrances.review(&self.name, replicas, &all);
        for (pod, need) in all.iter().filter_map(|pod| Some((pod, situation.need?))) {
            if let (Some(name), Some(patch)) = (&pod.metadata.name, pods::resize(pod, need)) {
                let (options, patch) = (PatchParams::default(), Patch::Strategic(patch));
                let request = self.pods.patch_subresource("resize", name, &options, &patch);
                trouble = trouble.or(self.call(&format!("resize pod `{name}`"), request).err());
            }
        }
        Ok(trouble)
    }
}

impl Launcher for Kubernetes {
    fn scale(&mut self, workers: u32) -> Result<(), String> {
        let (options, patch) = (PatchParams::default(), Patch::Merge(json!({"spec": {"replicas": workers}})));
        self.call(&format!("scale `{}`", self.name), self.sets.patch_scale(&self.name, &options, &patch))?;
        self.last = None;
        Ok(())
    }

    fn tend(&mut self, situation: &Situation) -> Result<Findings, Failure> {
        if self.last.as_ref().is_none_or(|(at, _)| at.elapsed() >= PERIOD) {
            let trouble = self.inspect(situation).unwrap_or_else(Some);
            self.last = Some((Instant::now(), trouble));
        }
        Ok(Findings {
            trouble: self.last.as_ref().and_then(|(_, trouble)| trouble.clone()),
            ..Findings::default()
        })
    }
}
