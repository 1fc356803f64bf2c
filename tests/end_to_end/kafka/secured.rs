//! A real broker that wants TLS, and a login or a client's certificate.

use std::thread;

use xtask::kafka::{Distribution, KEY_PASSWORD, SecuredBroker, make_certificates};

use super::{numbered, sorted_numbers, topology};
use crate::support::broker::Topic;
use crate::support::{Finished, Running, Scratch, wait_until};

const SCRAM: &str = "sasl: {mechanism: SCRAM-SHA-512, username: ada, password: '${env:SECRET}'}";
const PLAIN: &str = "sasl: {mechanism: plain, username: ada, password: '${env:SECRET}'}";
const TRUSTING: &str = "tls: {ca: ca.pem}";

struct Cluster {
    secured: SecuredBroker,
    certificates: Scratch,
}

impl Cluster {
    /// A folder with the manifest and the certificates.
    fn scratch(&self, components: &str) -> Scratch {
        let scratch = topology(components);
        for file in std::fs::read_dir(self.certificates.path("")).unwrap().map(Result::unwrap) {
            std::fs::copy(file.path(), scratch.path("").join(file.file_name())).unwrap();
        }
        scratch
    }

    fn start(&self, components: &str, secret: &str) -> (Running, Scratch) {
        let scratch = self.scratch(components);
        let mut command =
            scratch.command(&["run", "topology.yaml", "--state-dir", "state", "--report", "report.json"]);
        command.env("SECRET", secret);
        (Running::start(command), scratch)
    }

    /// Goes through every client that a topology has: a spout's two, and those of both kinds of transaction.
    fn copies_exactly_once(&self, name: &str, address: &str, keys: &str, secret: &str) {
        let plain = self.secured.broker.address();
        let [input, deciding, following] =
            ["in", "one", "two"].map(|it| Topic::at(&plain, &format!("{name}-{it}"), 2));
        input.produce(numbered(0..500));
        let at = |topic: &Topic| format!("type: kafka, brokers: '{address}', {keys}, topic: {}", topic.name);
        let components = format!(
            "spouts: {{in: {{{}, fields: {{n: int64}}, stop_at_end: true, group: {name}}}}}
sinks:
  one: {{{}, from: in}}
  two: {{{}, from: in, properties: {{compression.type: zstd, queue.buffering.max.ms: 1}}}}",
            at(&input),
            at(&deciding),
            at(&following)
        );
        let (running, scratch) = self.start(&components, secret);
        let run = running.wait().succeeds();
        assert!(!run.stderr.contains("cannot commit"), "{}", run.stderr);
        assert_hides(secret, &run, &scratch);
        for output in [deciding, following] {
            wait_until("the last commit shows", || output.rows().len() >= 500);
            assert_eq!(sorted_numbers(&output.rows()), Vec::from_iter(0..500));
        }
    }

    fn reading(&self, address: &str, keys: &str, secret: &str) -> (Running, Scratch) {
        let spout = format!("type: kafka, brokers: '{address}', topic: any, format: lines, {keys}");
        self.start(&format!("spouts: {{in: {{{spout}}}}}\nsinks: {{out: {{type: count, from: in}}}}"), secret)
    }

    fn refuses(&self, address: &str, keys: &str, message: &str) {
        let (running, scratch) = self.reading(address, keys, "not-the-right-one");
        assert_hides("not-the-right-one", &running.wait().exits_with(1).says(message), &scratch);
    }
}

fn assert_hides(secret: &str, run: &Finished, scratch: &Scratch) {
    let stored = std::fs::read_dir(scratch.path("state/checkpoints")).into_iter().flatten();
    let files = stored.map(|file| file.unwrap().path()).chain([scratch.path("report.json")]);
    let texts =
        files.map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned());
    for text in texts.chain([run.stdout.clone(), run.stderr.clone()]) {
        assert!(!text.contains(secret), "{text}");
    }
}

/// The cases are one test because a broker is slow to start.
#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_right_credentials_work_and_each_wrong_one_is_named() {
    let certificates = Scratch::new();
    make_certificates(&certificates.path("")).unwrap();
    let secured = SecuredBroker::start(&Distribution::fetch().unwrap(), &certificates.path("")).unwrap();
    let cluster = &Cluster { secured, certificates };
    let (login, mutual) = (&cluster.secured.login_address, &cluster.secured.mutual_address);
    let identity =
        |certificate: &str, key: &str| format!("tls: {{ca: ca.pem, certificate: {certificate}, key: {key}}}");
    let locked = identity("client.pem", "client-locked.key, key_password: '${env:SECRET}'");
    let (scram, plain) = (format!("{TRUSTING}, {SCRAM}"), format!("{TRUSTING}, {PLAIN}"));

    cluster.copies_exactly_once("scram", login, &scram, SecuredBroker::PASSWORD);
    cluster.copies_exactly_once("plain", login, &plain, SecuredBroker::PASSWORD);
    cluster.copies_exactly_once("mutual", mutual, &locked, KEY_PASSWORD);

    let by_name = login.replace("127.0.0.1", "localhost");
    let refused = [
        (login, scram.clone(), "the username or password is wrong"),
        (login, plain.replace("${env:SECRET}", "not-the-right-one"), "the username or password is wrong"),
        (login, scram.replace("512", "256"), "does not offer this `sasl.mechanism`"),
        (login, scram.replace("ca.pem", "stranger.pem"), "the broker's certificate is not trusted"),
        (login, format!("tls: true, {SCRAM}"), "the broker's certificate is not trusted"),
        (&by_name, scram.clone(), "name the host in `brokers`"),
        (login, scram.replace("ca.pem", "ca.key"), "as `tls.ca`"),
        (mutual, TRUSTING.to_owned(), "wants a client certificate"),
        (mutual, identity("stranger.pem", "stranger.key"), "wants a client certificate"),
        (mutual, identity("client.pem", "stranger.key"), "as `tls.key`"),
        (mutual, locked.clone(), "`key_password` must open it"),
        (&cluster.secured.broker.address(), SCRAM.to_owned(), "takes no login at this address"),
    ];
    for cases in refused.chunks(4) {
        thread::scope(|scope| {
            for (address, keys, message) in cases {
                scope.spawn(move || cluster.refuses(address, keys, message));
            }
        });
    }

    // These look like an outage, so it keeps trying.
    for keys in ["tls: false", TRUSTING] {
        let (mut running, _scratch) = cluster.reading(login, keys, "unused");
        running.wait_until("it gives advice", |it| it.stderr().contains("whether it needs `tls` or `sasl`"));
    }
}

#[test]
fn settings_that_break_a_guarantee_or_name_a_file_are_refused() {
    let scratch = topology(
        "spouts:
  in:
    type: kafka
    brokers: 'localhost:1'
    topic: a
    format: lines
    tls: {certificate: client.pem}
    properties:
      enable.auto.commit: true
      plugin.library.paths: ./x.so
      ssl.ca.location: ca.pem
      sasl.password: written-in-the-open
      fetch.min.bytes: many
      no.such.thing: 1
sinks:
  out: {type: kafka, from: in, brokers: 'localhost:1', topic: b, tls: {ca: out.txt}, properties: {topic.acks: 0}}
  file: {type: file, from: in, path: out.txt}
  login: {type: kafka, from: in, brokers: 'ada:written-in-the-open@localhost:1', topic: b}
  keyless: {type: kafka, from: in, brokers: 'localhost:1', topic: b, tls: {key_password: written-in-the-open}}
",
    );
    let run = scratch.run(&["validate", "topology.yaml"]).exits_with(2);
    assert!(!run.stderr.contains("written-in-the-open"));
    let run = run.says("topology.yaml:11:7").says("`enable.auto.commit`: it could move offsets");
    let run =
        run.says("`plugin.library.paths`: it names a file").says("write `tls: {ca,").says("write `sasl: {");
    let run = run.says("`fetch.min.bytes`: Invalid value").says("No such configuration property");
    run.says("`topic.acks`: it could lose")
        .says("name both `certificate` and `key`")
        .says("`brokers` cannot hold a login")
        .says("sink `keyless` has half of a client's identity")
        .says("which sink `out` reads");
    scratch.run(&["run", "topology.yaml"]).exits_with(2).says("cannot read client.pem: it is no file");
}
