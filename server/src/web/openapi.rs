//! The OpenAPI description, made from the routes.

use axum::http::Method;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::route::Route;
use super::routes::routes;
use crate::api::{PREFIX, Refusal, word};

pub fn describe() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for route in routes() {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(&route, &mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "OrientStream", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": PREFIX}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let content = |schema| json!({"application/json": {"schema": schema}});
    let input = json!((route.input)(schemas));
    let in_path = [("name", "string"), ("id", "integer")].into_iter();
    let in_path = in_path.filter(|(name, _)| route.path.contains(&format!("{{{name}}}")));
    let in_path = in_path
        .map(|(name, kind)| json!({"name": name, "in": "path", "required": true, "schema": {"type": kind}}));
    let in_query = input["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let required = input["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        json!({"name": name, "in": "query", "required": required, "schema": schema})
    });
    let mut operation = json!({
        "operationId": route.id,
        "summary": route.summary,
        "x-role": word(route.access),
        "parameters": Vec::from_iter(in_path.chain(in_query)),
        "responses": {
            "200": {"description": "Done", "content": content(json!((route.output)(schemas)))},
            "default": {"description": "Refused", "content": content(json!(schemas.subschema_for::<Refusal>()))},
        },
    });
    if route.method == Method::POST {
        operation["requestBody"] = json!({"content": content(input)});
    }
    operation
}
