//! A route is declared once. Its handler, its role and its description all come from that.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::Query;
use axum::http::{Method, Uri};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::Caller;
use crate::Server;
use crate::api::{Access, Done, Refusal};
use crate::hosted::Hosted;

type Handler = Box<dyn Fn(&Asked, &Uri, &[u8]) -> Result<Vec<u8>, Refusal> + Send + Sync>;

pub struct Route {
    /// A GET's input is its query, and a POST's its body.
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    pub id: &'static str,
    pub summary: &'static str,
    pub input: fn(&mut SchemaGenerator) -> Schema,
    pub output: fn(&mut SchemaGenerator) -> Schema,
    pub handler: Handler,
}

pub struct Asked {
    pub server: Arc<Server>,
    pub caller: Caller,
    /// What stands for `{name}` and `{id}` in the path.
    pub parts: HashMap<String, String>,
}

impl Asked {
    pub fn name(&self) -> &str {
        self.parts.get("name").map_or("", String::as_str)
    }

    pub fn topology(&self) -> Result<Arc<Hosted>, Refusal> {
        self.server.find(self.name())
    }

    pub fn id(&self) -> Result<i64, Refusal> {
        self.parts
            .get("id")
            .and_then(|id| id.parse().ok())
            .ok_or_else(|| Refusal::invalid("a decision's id is a number"))
    }

    /// Makes a change to the topology, alone and on record.
    pub fn change(
        &self,
        action: impl Into<String>,
        change: impl FnOnce(&Arc<Hosted>) -> Result<String, Refusal>,
    ) -> Result<Done, Refusal> {
        let (_turn, hosted) = (self.server.take_turn(self.name())?, self.topology()?);
        self.server.services.changes.record(&self.caller, self.name(), action.into(), || change(&hosted))
    }
}

impl Route {
    /// For viewers.
    pub fn get<In: DeserializeOwned + JsonSchema + 'static, Out: Serialize + JsonSchema + 'static>(
        path: &'static str,
        (id, summary): (&'static str, &'static str),
        answer: fn(&Asked, In) -> Result<Out, Refusal>,
    ) -> Self {
        let handler: Handler = Box::new(move |asked, uri, _| {
            let Query(input) =
                Query::try_from_uri(uri).map_err(|error| Refusal::invalid(error.body_text()))?;
            written(&answer(asked, input)?)
        });
        let (input, output) = (In::json_schema, SchemaGenerator::subschema_for::<Out>);
        Self { method: Method::GET, path, access: Access::Viewer, id, summary, input, output, handler }
    }

    /// For operators.
    pub fn post<In: DeserializeOwned + JsonSchema + 'static, Out: Serialize + JsonSchema + 'static>(
        path: &'static str,
        (id, summary): (&'static str, &'static str),
        answer: fn(&Asked, In) -> Result<Out, Refusal>,
    ) -> Self {
        let handler: Handler = Box::new(move |asked, _, body| {
            let input = serde_json::from_slice(if body.is_empty() { b"{}" } else { body });
            written(&answer(
                asked,
                input.map_err(|error| Refusal::invalid(format!("cannot read the body: {error}")))?,
            )?)
        });
        let (input, output) = (SchemaGenerator::subschema_for::<In>, SchemaGenerator::subschema_for::<Out>);
        Self { method: Method::POST, path, access: Access::Operator, id, summary, input, output, handler }
    }

    pub fn for_operators(self) -> Self {
        Self { access: Access::Operator, ..self }
    }
}

fn written(reply: &impl Serialize) -> Result<Vec<u8>, Refusal> {
    serde_json::to_vec(reply).map_err(|error| Refusal::new(500, error.to_string()))
}
