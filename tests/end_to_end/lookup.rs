//! The `http_lookup` bolt against services on the loopback interface.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::http::{Request, Response, Service};
use crate::support::{ClosedPort, Running, Scratch, example};

const RUN: [&str; 4] = ["run", "lookup.yaml", "--report", "report.json"];

/// A topology that looks each of `ids` up at `url`. `keys` are more keys of the bolt, each after a comma.
fn topology(url: &str, keys: &str, ids: impl IntoIterator<Item = impl Into<Value>>) -> Scratch {
    let scratch = Scratch::new();
    let records = ids.into_iter().map(|id| format!("{}\n", json!({"id": id.into()})));
    scratch.write("in.jsonl", records.collect::<String>());
    let manifest = format!(
        "version: 1
name: lookup
spouts:
  events: {{type: file, path: in.jsonl, format: json, fields: {{id: string}}}}
bolts:
  owner: {{type: http_lookup, from: events, url: '{url}', fields: {{owner: string}}{keys}}}
sinks:
  out: {{type: file, from: owner, path: out.jsonl}}
  errors: {{type: file, from: owner.errors, path: errors.jsonl}}
"
    );
    scratch.write("lookup.yaml", manifest);
    scratch
}

fn owners_url(service: &Service) -> String {
    format!("{}/owners/{{id}}", service.url())
}

fn owner() -> Response {
    Response::json(r#"{"owner":"ada"}"#)
}

/// A service, and what `note` made of each request that it got.
fn noting<T: Send + 'static>(
    note: fn(&Request) -> T,
    answer: fn(&Request) -> Response,
) -> (Service, Arc<Mutex<Vec<T>>>) {
    let notes = Arc::new(Mutex::new(Vec::new()));
    let noted = notes.clone();
    let service = Service::start(Duration::ZERO, move |request| {
        noted.lock().unwrap().push(note(request));
        answer(request)
    });
    (service, notes)
}

#[test]
fn the_example_enriches_every_record_in_order_and_scales_with_the_rate() {
    let (scratch, service) = (Scratch::new(), Service::owners(Duration::from_millis(20)));
    scratch.write("in.jsonl", (0..8900).map(|id| format!("{{\"id\":{id}}}\n")).collect::<String>());
    let (manifest, service) = (example("lookup.yaml"), (format!("service={}", service.url()), service));
    let settings = ["--set", "input=in.jsonl", "--set", "output=out.jsonl", "--set", &service.0];
    scratch.run(&[&["run", &manifest, "--report", "report.json"], &settings[..]].concat()).succeeds();

    let expected: Vec<Value> =
        (0..8900).map(|id| json!({"id": id, "owner": format!("owner-{id}")})).collect();
    assert!(scratch.rows("out.jsonl") == expected, "the output is not the input with its owners");
    let report = scratch.json("report.json");
    let executors =
        report["timeline"].as_array().unwrap().iter().map(|second| second["parallelism"]["owner"].as_u64());
    assert!(executors.max().flatten() >= Some(8), "400 requests a second of 20ms need 8 executors");
}

#[test]
fn a_404_and_a_null_key_give_nulls() {
    let service = Service::start(Duration::ZERO, |request| {
        if request.path == "/owners/a" { owner() } else { Response::status(404) }
    });
    let scratch = topology(&owners_url(&service), "", [Some("a"), Some("b"), None]);
    scratch.run(&RUN).succeeds();
    let owners: Vec<Value> = scratch.rows("out.jsonl").iter().map(|row| row["owner"].clone()).collect();
    assert_eq!(owners, [json!("ada"), Value::Null, Value::Null]);
    assert_eq!(service.requests(), 2);
    assert_eq!(scratch.json("report.json")["dead_letters"], 0);
}

#[test]
fn an_outage_is_retried_with_one_alarm_and_one_recovery() {
    let service = Service::start(Duration::ZERO, |request| match request.number {
        0..12 => Response::status([500, 503, 429][request.number as usize % 3]),
        _ => owner(),
    });
    let scratch = topology(&owners_url(&service), ", parallelism: 4", (0..40).map(|id| id.to_string()));
    let run = scratch.run(&RUN).succeeds();
    assert_eq!(scratch.rows("out.jsonl").iter().filter(|row| row["owner"] == "ada").count(), 40);
    assert_eq!(service.requests(), 52);
    assert_eq!(run.stderr.matches("the stream waits").count(), 1, "{}", run.stderr);
    assert_eq!(run.stderr.matches("answers again").count(), 1, "{}", run.stderr);
}

#[test]
fn retry_after_is_obeyed() {
    let (service, times) = noting(
        |_| Instant::now(),
        |request| match request.number {
            0 => Response { headers: vec![("Retry-After".into(), "2".into())], ..Response::status(429) },
            _ => owner(),
        },
    );
    topology(&owners_url(&service), "", ["a"]).run(&RUN).succeeds().says("429");
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= Duration::from_secs(2));
}

#[test]
fn a_request_that_times_out_is_made_again() {
    let service = Service::start(Duration::ZERO, |request| {
        if request.number == 0 {
            std::thread::sleep(Duration::from_secs(60));
        }
        owner()
    });
    let scratch = topology(&owners_url(&service), ", timeout: 300ms", ["a"]);
    scratch.run(&RUN).succeeds().says("does not answer within 300ms");
    assert_eq!(scratch.rows("out.jsonl"), [json!({"id": "a", "owner": "ada"})]);
}

#[test]
fn a_service_that_is_down_holds_the_stream_until_the_run_is_aborted() {
    let port = ClosedPort::reserve();
    let closed = port.address();
    let scratch = topology(&format!("http://{closed}/{{id}}?token=${{env:TOKEN}}"), "", ["a"]);
    let mut command = scratch.command(&RUN);
    command.env("TOKEN", "sesame");
    let mut running = Running::start(command);
    running.wait_until("it raises an alarm", |it| it.stderr().contains("cannot be reached"));
    running.signal(Signal::INT);
    running.signal(Signal::TERM);
    let run = running.wait().exits_with(1);
    assert!(!run.stderr.contains("sesame"), "{}", run.stderr);
    assert_eq!(scratch.read("out.jsonl") + &scratch.read("errors.jsonl"), "");
}

#[test]
fn refused_credentials_fail_the_topology() {
    for status in [401, 403] {
        let service = Service::start(Duration::ZERO, move |_| Response::status(status));
        let run = topology(&owners_url(&service), "", ["a"]).run(&RUN);
        run.exits_with(1).says(&format!("answers {status}")).says("credentials");
        assert_eq!(service.requests(), 1);
    }
}

#[test]
fn a_bad_reply_costs_only_its_record() {
    let service = Service::start(Duration::ZERO, |request| match &request.path["/owners/".len()..] {
        "refused" => Response::status(400),
        "moved" => {
            Response { headers: vec![("Location".into(), "/owners/good".into())], ..Response::status(302) }
        }
        "huge" => Response::json(json!({"owner": "a".repeat(2 << 20)})),
        "garbled" => Response::json("<html>"),
        _ => owner(),
    });
    let scratch =
        topology(&owners_url(&service), "", ["refused", "moved", "good", "huge", "garbled", "last"]);
    scratch.run(&RUN).succeeds();
    assert_eq!(scratch.rows("out.jsonl"), ["good", "last"].map(|id| json!({"id": id, "owner": "ada"})));
    let letters = scratch.rows("errors.jsonl");
    assert_eq!(letters.len(), 4);
    for (letter, (line, reason)) in
        letters.iter().zip([(1, "400"), (2, "redirects"), (4, "1MiB"), (5, "JSON")])
    {
        assert!(letter["place"].as_str().unwrap().ends_with(&format!("in.jsonl:{line}")), "{letter}");
        assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
    }
}

#[test]
fn a_value_never_changes_the_structure_of_the_url() {
    let (service, paths) = noting(|request| request.path.clone(), |_| owner());
    let ids = ["a/../b", "a?b=c&d#e", "é %", "..", ".", ""];
    let scratch = topology(&(owners_url(&service) + "?q={id}"), ", parallelism: 1", ids);
    scratch.run(&RUN).succeeds();
    let expected =
        ["a%2F..%2Fb", "a%3Fb%3Dc%26d%23e", "%C3%A9%20%25"].map(|id| format!("/owners/{id}?q={id}"));
    assert_eq!(*paths.lock().unwrap(), expected);
    assert_eq!(scratch.rows("errors.jsonl").len(), 3);
}

#[test]
fn connections_are_kept_alive_whatever_the_status() {
    let service = Service::start(Duration::from_millis(1), |request| Response {
        status: [200, 404, 400][request.number as usize % 3],
        ..owner()
    });
    topology(&owners_url(&service), ", parallelism: 5", (0..300).map(|id| id.to_string()))
        .run(&RUN)
        .succeeds();
    assert_eq!(service.requests(), 300);
    assert!(service.connections() <= 5, "{} connections", service.connections());
}

#[test]
fn max_rate_holds_for_all_executors_and_their_retries() {
    let service =
        Service::start(
            Duration::ZERO,
            |request| if request.number % 2 == 0 { Response::status(503) } else { owner() },
        );
    let scratch = topology(
        &owners_url(&service),
        ", parallelism: 16, max_rate: 20/s",
        (0..40).map(|id| id.to_string()),
    );
    let began = Instant::now();
    scratch.run(&RUN).succeeds();
    assert_eq!(service.requests(), 80);
    // A slow machine can only make this truer.
    assert!(began.elapsed() >= Duration::from_millis(79 * 50));
}

#[test]
fn headers_are_sent_and_loopback_goes_past_any_proxy() {
    let proxy = Service::start(Duration::ZERO, |_| Response::status(403));
    let (service, headers) = noting(|request| request.headers.clone(), |_| owner());
    let scratch = topology(&owners_url(&service), ", headers: {Authorization: 'Bearer ${env:TOKEN}'}", ["a"]);
    let mut command = scratch.command(&RUN);
    command
        .env("TOKEN", "sesame")
        .env("ALL_PROXY", proxy.url())
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    Running::start(command).wait().succeeds();
    assert!(headers.lock().unwrap()[0].contains(&("authorization".to_owned(), "Bearer sesame".to_owned())));
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn a_field_that_no_reply_has_is_named() {
    let service = Service::start(Duration::ZERO, |_| Response::json(r#"{"onwer":"ada"}"#));
    topology(&owners_url(&service), "", ["a"]).run(&RUN).succeeds().says("has the field `owner`");
}

#[test]
fn a_wrong_lookup_is_refused() {
    for (url, keys, message) in [
        ("http://{id}/a", "", "could choose the server"),
        ("http://localhost/{di}", "", "`di`"),
        ("localhost", "", "no HTTP address"),
        ("http://localhost/{id}", ", headers: {'a b': c}", "header `a b`"),
    ] {
        topology(url, keys, ["a"]).run(&["validate", "lookup.yaml"]).exits_with(2).says(message);
    }
}

#[test]
fn a_cache_answers_for_replies_and_404s_but_not_for_faults() {
    let (service, paths) = noting(
        |request| request.path.clone(),
        |request| match &*request.path {
            "/owners/known" => owner(),
            "/owners/garbled" => Response::json("{"),
            _ => Response::status(404),
        },
    );
    let ids = ["known", "unknown", "garbled"].repeat(3);
    let scratch = topology(&owners_url(&service), ", cache: {ttl: 1h}, parallelism: 1", ids);
    scratch.run(&RUN).succeeds();

    let found = [json!({"id": "known", "owner": "ada"}), json!({"id": "unknown", "owner": null})];
    assert_eq!(scratch.rows("out.jsonl"), Vec::from_iter(found.into_iter().cycle().take(6)));
    assert_eq!(scratch.rows("errors.jsonl").len(), 3);
    let asked = ["known", "unknown", "garbled", "garbled", "garbled"].map(|id| format!("/owners/{id}"));
    assert_eq!(*paths.lock().unwrap(), asked);
}
