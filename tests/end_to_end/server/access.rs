//! Tokens, roles, origins, TLS and limits.

use serde_json::{Value, json};

use super::{has_read, steady};
use crate::support::Scratch;
use crate::support::server::{OPERATOR, VIEWER};

const JSON: (&str, &str) = ("content-type", "application/json");

/// What only an operator may read, beside every change.
const PRIVATE: [&str; 1] = ["/topologies/{name}/manifest"];

#[test]
fn every_route_needs_a_token_and_every_change_an_operator() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[scratch.tokens()]);
    server.submit(&steady("ids"), "").succeeds();
    let description = server.get("/openapi.json");
    let mut routes = vec![("GET".to_owned(), "/metrics".to_owned(), false)];
    for (path, methods) in description["paths"].as_object().unwrap() {
        let url = format!("/api/v1{}", path.replace("{name}", "ids").replace("{id}", "1"));
        for (method, operation) in methods.as_object().unwrap() {
            let is_private = method != "get" || PRIVATE.contains(&&**path);
            assert_eq!(operation["x-role"] == "operator", is_private, "{method} {path}");
            routes.push((method.to_uppercase(), url.clone(), is_private));
        }
    }
    assert!(routes.len() > 20);
    for (method, path, is_private) in routes {
        // No route accepts this body, so the operator is let in and changes nothing.
        let body = if method == "POST" { r#"{"unknown": 1}"# } else { "" };
        let status = |headers: &[(&str, &str)]| {
            server.request(&method, &path, &[headers, &[JSON]].concat(), body).status
        };
        let [operator, viewer, stranger] =
            [OPERATOR, VIEWER, "guessed-token-0123456789"].map(|it| format!("Bearer {it}"));
        assert_eq!([status(&[]), status(&[("authorization", &stranger)])], [401, 401], "{method} {path}");
        assert_eq!(status(&[("authorization", &viewer)]) == 403, is_private, "{method} {path}");
        assert!(![401, 403].contains(&status(&[("authorization", &operator)])), "{method} {path}");
        assert_eq!(
            status(&[("authorization", &operator), ("origin", "http://localhost:1")]),
            403,
            "{method} {path}"
        );
    }
    assert_eq!(server.get("/changes")["changes"].as_array().unwrap().len(), 1);
    for path in ["/", "/healthz", "/readyz"] {
        assert_eq!(server.request("GET", path, &[], "").status, 200, "{path}");
    }
    let mut viewing_sidecar = server.command("sidecar");
    viewing_sidecar.env("ORIENTSTREAM_TOKEN", VIEWER);
    crate::support::Running::start(viewing_sidecar).wait().exits_with(2).says("takes an operator's token");
    let log = server.stop().stderr;
    assert!(!log.contains(OPERATOR) && !log.contains(VIEWER));
}

#[test]
fn every_reference_in_the_description_leads_to_a_schema() {
    fn check(part: &Value, whole: &Value) -> usize {
        match part {
            Value::Array(items) => items.iter().map(|item| check(item, whole)).sum(),
            Value::Object(fields) => match fields.get("$ref").and_then(Value::as_str) {
                Some(to) => {
                    usize::from(whole.pointer(&to[1..]).unwrap_or_else(|| panic!("{to}")).is_object())
                }
                None => fields.values().map(|field| check(field, whole)).sum(),
            },
            _ => 0,
        }
    }
    let description = Scratch::new().serve(&[]).get("/openapi.json");
    assert!(check(&description, &description) > 50);
}

#[test]
fn without_tokens_only_loopback_is_served_and_no_other_page_can_drive_it() {
    let scratch = Scratch::new();
    scratch.run(&["serve", "--listen=0.0.0.0:0"]).exits_with(2).says("--tokens");
    let server = scratch.serve(&[]);
    server.submit(&steady("ids"), "").succeeds();
    let kill = |headers: &[(&str, &str)]| {
        server.request("POST", "/api/v1/topologies/ids/kill", headers, "{}").status
    };
    assert_eq!(kill(&[JSON, ("origin", "http://127.0.0.1:1")]), 403);
    assert_eq!(kill(&[JSON, ("origin", "null")]), 403);
    assert_eq!(kill(&[JSON, ("sec-fetch-site", "same-site")]), 403);
    assert_eq!(kill(&[JSON, ("host", "rebound.example"), ("origin", "http://rebound.example")]), 403);
    assert_eq!(kill(&[("content-type", "text/plain")]), 415);
    server.await_status("ids", "it reads", has_read);
    assert_eq!(kill(&[JSON, ("origin", &server.url)]), 200);
}

#[test]
fn input_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[]);
    let submit = |body: &str| server.request("POST", "/api/v1/topologies", &[JSON], body);
    let problem = |manifest: String| submit(&json!({"manifest": manifest}).to_string()).body;
    let claimed = server.request(
        "POST",
        "/api/v1/topologies",
        &[JSON, ("expect", "100-continue")],
        &" ".repeat(5 << 20),
    );
    assert_eq!(claimed.status, 413);
    assert_eq!(submit(&format!("{{\"set\": {}", "[".repeat(100_000))).status, 400);
    assert!(problem("#".repeat(2 << 20)).contains("larger than 1MiB"));
    assert!(problem(format!("a: {}{}", "[".repeat(100), "]".repeat(100))).contains("nested"));
    let doubling =
        String::from_iter((1..40).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)));
    assert!(problem(format!("k0: &a0 x\n{doubling}")).contains("aliases"));
}

#[test]
fn it_serves_tls() {
    let scratch = Scratch::new();
    xtask::kafka::make_certificates(&scratch.path("")).unwrap();
    scratch
        .run(&["serve", "--listen=0", "--tls-certificate=server.pem", "--tls-key=client.key"])
        .exits_with(2)
        .says("client.key");
    let server = scratch.serve(&["--tls-certificate=server.pem", "--tls-key=server.key", scratch.tokens()]);
    assert!(server.url.starts_with("https://"));
    server.submit(&steady("ids"), "--ca ca.pem").succeeds();
    server.run("list --ca stranger.pem").exits_with(1).says("certificate");
}

#[test]
fn a_file_of_tokens_is_read_as_people_save_it_or_refused_at_its_line() {
    let scratch = Scratch::new();
    scratch.write("tokens", format!("\u{feff}# who may\r\n\r\nolga\tOperator  {OPERATOR} # on call\r\n"));
    assert_eq!(scratch.serve(&["--tokens=tokens"]).get("/server")["who"], "olga");
    for (line, why) in [
        (format!("vera {VIEWER} viewer"), "role"),
        ("vera viewer short".into(), "16"),
        (format!("vera viewer {OPERATOR}"), "same token"),
    ] {
        scratch.write("tokens", format!("olga operator {OPERATOR}\n{line}\n"));
        let said = scratch
            .run(&["serve", "--listen=0", "--tokens=tokens"])
            .exits_with(2)
            .says("tokens:2: ")
            .says(why)
            .stderr;
        assert!(!said.contains("token-0123"), "{said}");
    }
}
