//! The chart and the sidecar against a real control plane. There is no container engine, so a stand-in for the kubelet
//! runs each pod's arguments as a process here.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use xtask::kubernetes::{ControlPlane, kubeconfig};
use xtask::process::capture;
use xtask::servers::free_ports;

use super::tuning::{SERVICE_TIME, at_work, await_each_once, feeding, lookup};
use super::{Shared, stop};
use crate::support::http::{Response, Service};
use crate::support::s3::S3;
use crate::support::server::Served;
use crate::support::{Running, Scratch, wait_until};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");

struct Node<'a> {
    plane: ControlPlane,
    s3: S3,
    scratch: &'a Scratch,
    /// By pod, with the port of its probes.
    running: BTreeMap<String, (Running, u16)>,
}

impl Node<'_> {
    #[track_caller]
    fn kubectl(&self, line: &str) -> String {
        capture(self.plane.tool("kubectl").arg("--namespace=streams").args(line.split(' '))).unwrap()
    }

    #[track_caller]
    fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} --output=json"))).unwrap()
    }

    /// With its manifest from the ConfigMap, and its ports on loopback.
    fn command(&self, pod: &str, spec: &Value, probes: u16) -> Command {
        self.scratch.write(
            "mounted/topology.yaml",
            self.get("configmap/job")["data"]["topology.yaml"].as_str().unwrap(),
        );
        let local = |argument: &Value| {
            let argument = argument
                .as_str()
                .unwrap()
                .replace("$(POD_NAME)", pod)
                .replace("/etc/orientstream", "mounted");
            argument.replace("0.0.0.0:8081", &format!("127.0.0.1:{probes}")).replace(":7070", ":0")
        };
        let mut command = self.scratch.command(&[]);
        self.s3.configure(command.args(spec["containers"][0]["args"].as_array().unwrap().iter().map(local)));
        command
    }

    /// Runs as many of the pods as it has `room` for, and stops those that are gone.
    fn reconcile(&mut self, room: usize) {
        let pods = self.get("pods")["items"].take();
        let pods = BTreeMap::from_iter(
            pods.as_array().unwrap().iter().map(|it| (it["metadata"]["name"].as_str().unwrap(), it)),
        );
        let gone = self.running.extract_if(.., |name, _| !pods.contains_key(name.as_str()));
        gone.for_each(|(_, (process, _))| _ = stop(process));
        for (name, pod) in pods.into_iter().take(room) {
            if !self.running.contains_key(name) {
                let [port] = free_ports().unwrap();
                self.running
                    .insert(name.to_owned(), (Running::start(self.command(name, &pod["spec"], port)), port));
                self.kubectl(&format!(
                    r#"patch pod {name} --subresource=status --patch={{"status":{{"phase":"Running"}}}}"#
                ));
            }
        }
    }

    #[track_caller]
    fn reconcile_until(&mut self, room: usize, what: &str, done: impl Fn(&Self) -> bool) {
        wait_until(what, || {
            self.reconcile(room);
            std::thread::sleep(std::time::Duration::from_millis(300));
            done(self)
        });
    }

    fn probe(&self, pod: &str, kind: &str) -> bool {
        let path = self.get(&format!("pod/{pod}"))["spec"]["containers"][0][kind]["httpGet"]["path"].take();
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent
            .get(format!("http://127.0.0.1:{}{}", self.running[pod].1, path.as_str().unwrap()))
            .call()
            .is_ok()
    }
}

fn only_this_cluster(mut command: Command, kubeconfig: &std::path::Path) -> Running {
    command.env("KUBECONFIG", kubeconfig).env_remove("KUBERNETES_SERVICE_HOST").env("NO_PROXY", "127.0.0.1");
    for proxy in ["HTTPS_PROXY", "https_proxy"] {
        command.env_remove(proxy);
    }
    Running::start(command)
}

fn has_alarm(served: &Served, name: &str, text: &str) -> bool {
    served.status(name)["alarms"].to_string().contains(text)
}

#[test]
#[ignore = "needs Kafka, an S3 server and Kubernetes: run cargo xtask test"]
fn the_chart_installs_and_the_sidecar_scales_it_with_the_charts_permissions_alone() {
    let service = Service::owners(SERVICE_TIME);
    let shared = lookup(&service);
    let (scratch, name) = (&shared.scratch, &shared.input.name);
    let mut node =
        Node { plane: ControlPlane::start().unwrap(), s3: S3::start(), scratch, running: BTreeMap::new() };
    node.kubectl("create namespace streams");
    node.kubectl("label namespace streams pod-security.kubernetes.io/enforce=restricted");
    let mut install = node.plane.tool("helm");
    install.args([
        "install",
        "job",
        CHART,
        "--namespace=streams",
        "--set=image=orientstream",
        "--set=maxWorkers=2",
    ]);
    install.arg(format!("--set=stateDir={}", node.s3.url("job"))).arg("--set-file=manifest=m.yaml");
    capture(install.current_dir(scratch.path(""))).unwrap();

    let render = |values: &str| {
        scratch.write("values.yaml", values);
        let mut render = node.plane.tool("helm");
        render.args([
            "template",
            CHART,
            "--set=image=i,stateDir=s3://b",
            "--set-file=manifest=m.yaml",
            "-f",
            "values.yaml",
        ]);
        capture(render.current_dir(scratch.path(""))).unwrap_or_else(|error| error.to_string())
    };
    let rendered = render("params: {a: 1234567, b: '0.00001', c: $(X)}");
    assert!(["a=1234567", "b=0.00001", "c=$$(X)"].iter().all(|it| rendered.contains(it)), "{rendered}");
    let mistakes = ["params: {a: 0.00001}", "params: {a: 9007199254740993}", "env: {A: [a]}", "maxWorker: 3"];
    for mistake in [&mistakes[..], &["partitions: 0", "sessionTimeout: 10", "dropState: x"]].concat() {
        assert!(render(mistake).contains("don't meet the specifications"), "{mistake}");
    }

    let may = |what: &str| {
        let mut ask = node.plane.tool("kubectl");
        ask.args(["auth", "can-i", "--namespace=streams", "--as=system:serviceaccount:streams:job-sidecar"]);
        capture(ask.args(what.split(' '))).is_ok()
    };
    assert!(may("patch statefulset/job-worker --subresource=scale"));
    let others = [
        "patch statefulset/job-worker",
        "patch statefulset/other --subresource=scale",
        "get secrets",
        "create pods",
        "delete pod/job-worker-0",
        "patch pod/other --subresource=resize",
    ];
    assert_eq!(others.into_iter().find(|what| may(what)), None);

    let template = node.get("deployment/job-sidecar")["spec"]["template"]["spec"].take();
    let token = node.kubectl(&format!("create token {}", template["serviceAccountName"].as_str().unwrap()));
    let kubeconfig = node.plane.kubeconfig("sidecar", token.trim(), "streams").unwrap();
    let sidecar = only_this_cluster(node.command("sidecar", &template, 0), &kubeconfig);
    node.reconcile_until(1, "a worker is ready", |it| {
        !it.running.is_empty() && it.probe("job-worker-0", "readinessProbe")
    });
    assert!(node.probe("job-worker-0", "livenessProbe"));
    let served = Served::of(scratch, sidecar);
    let replicas = |node: &Node| node.get("statefulset/job-worker")["spec"]["replicas"].take();

    let sent = feeding(&shared, |rate| {
        let memory = |node: &Node| {
            node.get("pod/job-worker-0")["spec"]["containers"][0]["resources"]["requests"]["memory"].take()
        };
        let resize =
            r#"{"spec":{"containers":[{"name":"worker","resources":{"requests":{"memory":"1Gi"}}}]}}"#;
        node.kubectl(&format!("patch pod job-worker-0 --subresource=resize --patch={resize}"));
        node.reconcile_until(1, "the request fits the need", |it| memory(it) != "1Gi");
        served.await_status(name, "it has learned", |it| it["totals"]["records_out"].as_u64() > Some(50));

        rate.store(50, Relaxed);
        node.reconcile_until(1, "it asks for a second worker", |it| replicas(it) == 2);
        rate.store(36, Relaxed);
        node.reconcile_until(1, "the alarm", |_| {
            has_alarm(&served, name, "pod `job-worker-1` stays pending: no nodes")
        });
        assert_eq!(served.status(name)["configuration"]["workers"], 1);
        node.reconcile_until(2, "both are at work", |_| at_work(&served.status(name)) == 2);

        rate.store(10, Relaxed);
        let mut rebalance = served.spawn(&format!("rebalance {name} --workers 1"));
        wait_until("one has left", || {
            node.reconcile(2);
            rebalance.has_ended()
        });
        rebalance.wait().succeeds();
        assert_eq!((replicas(&node), node.running.len()), (1.into(), 1));
    });
    await_each_once(&shared, sent);

    node.kubectl("delete rolebinding job-sidecar");
    wait_until("the refusal is an alarm", || served.process.stderr().contains("Kubernetes refuses to"));
    served
        .run(&format!("rebalance {name} --workers 2"))
        .exits_with(1)
        .says("Kubernetes refuses to scale `job-worker`");
    assert_eq!(replicas(&node), 1);
    served.stop();
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_throttled_call_raises_an_alarm_and_adds_no_capacity() {
    let status =
        r#"{"kind":"Status","status":"Failure","message":"slow down","reason":"TooManyRequests","code":429}"#;
    let api = Service::start(Default::default(), move |_| Response { status: 429, ..Response::json(status) });
    let shared = Shared::counting();
    let (scratch, name) = (&shared.scratch, &shared.input.name);
    scratch.write("m.yaml", scratch.read("m.yaml") + "tuning: {limits: {workers: 2}}\n");
    let config =
        scratch.write("kubeconfig", kubeconfig(&format!("{{server: '{}'}}", api.url()), "token", "default"));
    let worker = shared.worker(&[]);
    let command =
        scratch.command(&["cluster", "run", "m.yaml", "--state-dir=state", "--kubernetes=w", "--listen=0"]);
    let served = Served::of(scratch, only_this_cluster(command, &config));
    wait_until("the alarm", || {
        has_alarm(&served, name, "Kubernetes throttles the call to read the scale of `w`")
    });
    served
        .run(&format!("rebalance {name} --workers 2"))
        .exits_with(1)
        .says("throttles the call to scale `w`");
    assert_eq!(served.status(name)["configuration"]["workers"], 1);
    served.stop();
    stop(worker);
}
