//! From a request to a reply. Origin, token and role are checked here for every route, before a body is read.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request};
use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use serde_json::json;

use super::access::{Caller, check_host, check_origin, identify};
use super::listener::PATIENCE;
use super::route::{Asked, Route};
use super::{console, metrics, routes};
use crate::api::{Access, PREFIX, Refusal};
use crate::{Server, Tokens};

/// A manifest of 1 MiB fits, however it is escaped in practice.
const LARGEST_BODY_BYTES: usize = 4 << 20;
const JSON: &str = "application/json";
const ON_EVERY_REPLY: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
struct Door {
    server: Arc<Server>,
    tokens: Option<Arc<Tokens>>,
}

pub fn router(server: Arc<Server>, tokens: Option<Tokens>) -> Router {
    let (door, mut router) = (Door { server, tokens: tokens.map(Arc::new) }, Router::new());
    for route in routes::routes().into_iter().map(Arc::new) {
        let filter = if route.method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        let (path, door) = (format!("{PREFIX}{}", route.path), door.clone());
        let handler = move |parts: Result<Path<HashMap<String, String>>, PathRejection>, request: Request| {
            door.call(route, parts.map(|Path(parts)| parts).unwrap_or_default(), request)
        };
        router = router.route(&path, on(filter, handler));
    }
    for (path, kind, content) in console::FILES {
        let headers = [(CONTENT_TYPE, *kind), (CACHE_CONTROL, console::KEPT_FOR_EVER)];
        router =
            router.route(&format!("/{}{path}", *console::FOLDER), get(async move || (headers, *content)));
    }
    let (server, has_tokens) = (door.server.clone(), door.tokens.is_some());
    router
        .route("/", get(async || Html(console::page())))
        .route("/metrics", get(move |request: Request| door.metrics(request)))
        .route("/healthz", get(async || ([(CONTENT_TYPE, JSON)], json!({"alive": true}).to_string())))
        .route("/readyz", get(async move || readiness(&server)))
        .fallback(async || {
            Refusal::missing(format!("there is no such route; {PREFIX}/openapi.json lists them"))
        })
        .method_not_allowed_fallback(async || Refusal::new(405, "this route takes another method"))
        .layer(from_fn(move |request: Request, next: Next| guard(has_tokens, request, next)))
}

/// A database that is down leaves it ready, since topologies can still be run and stopped.
fn readiness(server: &Server) -> Response {
    let (ready, store) =
        (!server.is_stopping(), if server.services.store_outage().is_some() { "down" } else { "up" });
    let status = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, [(CONTENT_TYPE, JSON)], json!({"ready": ready, "store": store}).to_string()).into_response()
}

async fn guard(has_tokens: bool, request: Request, next: Next) -> Response {
    let mut response = match check_host(request.headers()) {
        Err(refusal) if !has_tokens => refusal.into_response(),
        _ => next.run(request).await,
    };
    for (name, value) in ON_EVERY_REPLY {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Door {
    fn admit(&self, request: &Request, needed: Access) -> Result<Caller, Refusal> {
        check_origin(request.headers())?;
        let address = request.extensions().get::<IpAddr>().copied();
        let caller = identify(self.tokens.as_deref(), request.headers(), address)?;
        match caller.access >= needed {
            true => Ok(caller),
            false => Err(Refusal::new(
                403,
                format!("this takes an operator's token, and `{}` has a viewer's", caller.name),
            )),
        }
    }

    async fn call(
        self,
        route: Arc<Route>,
        parts: HashMap<String, String>,
        request: Request,
    ) -> Result<Response, Refusal> {
        let asked = Asked { caller: self.admit(&request, route.access)?, server: self.server, parts };
        let (uri, body) = (request.uri().clone(), read_body(request).await?);
        let reply = off_thread(move || (route.handler)(&asked, &uri, &body)).await??;
        Ok(([(CONTENT_TYPE, JSON)], reply).into_response())
    }

    async fn metrics(self, request: Request) -> Result<Response, Refusal> {
        self.admit(&request, Access::Viewer)?;
        let text = off_thread(move || metrics::render(&self.server)).await?;
        Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Refusal::new(500, "a fault in the server; please report it"))
}

async fn read_body(request: Request) -> Result<Vec<u8>, Refusal> {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok());
    let too_large = || Refusal::new(413, "a body may have 4MiB, and a manifest 1MiB");
    if header(CONTENT_LENGTH)
        .and_then(|length| length.parse().ok())
        .is_some_and(|it: usize| it > LARGEST_BODY_BYTES)
    {
        return Err(too_large());
    }
    // A form on another site cannot send JSON, whatever the browser says of origins.
    let is_other_type = header(CONTENT_TYPE).is_some_and(|kind| !kind.to_lowercase().starts_with(JSON));
    if head.method == Method::POST && is_other_type {
        return Err(Refusal::new(415, "send the body as `Content-Type: application/json`"));
    }
    match tokio::time::timeout(PATIENCE, to_bytes(body, LARGEST_BODY_BYTES)).await {
        Ok(body) => body.map(Vec::from).map_err(|_| too_large()),
        Err(_) => Err(Refusal::new(408, "the body took too long to come")),
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(CONTENT_TYPE, JSON)], Body::from(json!(self).to_string())).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
