//! A stand-in for a schema registry, with the few requests that clients make. It judges no compatibility: it accepts
//! every schema, except under a subject that starts with `strict`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::http::{Request, Response, Service};

/// `ada` and `knows:this`.
const AUTHORIZATION: &str = "Basic YWRhOmtub3dzOnRoaXM=";

pub struct StandInRegistry {
    pub service: Service,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// Each with its subject. An id is a position, from 1.
    schemas: Mutex<Vec<(String, Value)>>,
    is_down: AtomicBool,
}

impl StandInRegistry {
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        let serving = shared.clone();
        Self { service: Service::start(Duration::ZERO, move |request| serving.answer(request)), shared }
    }

    /// The value of a component's `registry` key.
    pub fn setting(&self) -> String {
        format!("{{url: '{}', username: ada, password: 'knows:this'}}", self.service.url())
    }

    /// `entry` is as a request to register has it.
    pub fn add(&self, subject: &str, entry: Value) -> u32 {
        self.shared.add(subject, entry) as u32
    }

    pub fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, SeqCst);
    }
}

fn refusal(code: u32, message: &str) -> Response {
    let status = code.to_string()[..3].parse().unwrap();
    Response { status, ..Response::json(json!({"error_code": code, "message": message})) }
}

impl Shared {
    fn add(&self, subject: &str, entry: Value) -> usize {
        let mut schemas = self.schemas.lock().unwrap();
        schemas.push((subject.to_owned(), entry));
        schemas.len()
    }

    /// The entries of `subject`, or of all, each with its id and version.
    fn entries(&self, subject: Option<&str>) -> Vec<Value> {
        let schemas = self.schemas.lock().unwrap().clone();
        let chosen = (1..).zip(schemas).filter(|(_, (own, _))| subject.is_none_or(|subject| subject == own));
        let entry = |(version, (id, (subject, mut entry))): (u32, (u32, (String, Value)))| {
            (entry["id"], entry["subject"], entry["version"]) = (id.into(), subject.into(), version.into());
            entry
        };
        (1..).zip(chosen).map(entry).collect()
    }

    fn answer(&self, request: &Request) -> Response {
        if self.is_down.load(SeqCst) {
            return Response::status(503);
        }
        if !request.headers.iter().any(|(name, value)| name == "authorization" && value == AUTHORIZATION) {
            return refusal(401, "Unauthorized");
        }
        let sent: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let find = |subject, key: &str, value: Value| {
            let found = self.entries(subject).into_iter().find(|entry| entry[key] == value);
            found.map_or_else(|| refusal(40403, "Schema not found"), Response::json)
        };
        match request.path.split('?').next().unwrap().split('/').skip(1).collect::<Vec<_>>()[..] {
            ["schemas", "ids", id] => find(None, "id", id.parse().unwrap()),
            ["subjects", subject, "versions", version] => {
                find(Some(subject), "version", version.parse().unwrap())
            }
            ["subjects", subject] => find(Some(subject), "schema", sent["schema"].clone()),
            ["subjects", subject, "versions"] if subject.starts_with("strict") => {
                refusal(409, "Schema being registered is incompatible with an earlier schema")
            }
            ["subjects", subject, "versions"] => find(None, "id", self.add(subject, sent).into()),
            _ => refusal(404, "HTTP 404 Not Found"),
        }
    }
}
