//! Every route of the API.

use std::time::Duration;

use orientstream_sidecar::Order;
use orientstream_spec::units::{parse_duration, show_seconds};
use parking_lot::Mutex;

use super::openapi;
use super::route::{Asked, Route};
use crate::api::{
    About, Changes, Deactivate, Done, Hold, Kill, Latest, Nothing, Question, Rebalance, Refusal, Span, Tap,
};

const HOLD_AFTER_REBALANCE: Duration = Duration::from_secs(3600);
/// Each answer learns the topology anew, so they take turns and cost at most one core.
static PONDERING: Mutex<()> = Mutex::new(());

pub fn routes() -> Vec<Route> {
    let mut all = vec![
        Route::get("/openapi.json", ("openapi", "This description"), |_, _: Nothing| Ok(openapi::describe())),
        Route::get("/server", ("about", "The server's version, and the caller's role"), about),
        Route::get("/changes", ("changes", "Who changed what"), |asked, latest: Latest| {
            Ok(Changes { changes: asked.server.services.changes.latest(latest.count()) })
        }),
        Route::get("/topologies", ("list", "Every topology"), |asked, _: Nothing| Ok(asked.server.list())),
        Route::post("/topologies", ("submit", "Submit, replace or check a manifest"), |asked, request| {
            asked.server.submit(&asked.caller, request)
        }),
        Route::post(
            "/topologies/{name}/sidecar",
            ("sidecar", "A sidecar's calls, under its lease"),
            |asked, message| asked.topology()?.serve_sidecar(&asked.caller, message),
        ),
    ];
    all.extend(views().into_iter().chain(changes()));
    all
}

fn views() -> Vec<Route> {
    vec![
        Route::get("/topologies/{name}", ("status", "A topology and its operators"), |asked, _: Nothing| {
            Ok(asked.topology()?.status())
        }),
        Route::get("/topologies/{name}/manifest", ("manifest", "What was submitted"), |asked, _: Nothing| {
            let submission = asked.topology()?.submission();
            submission
                .map(|it| it.definition)
                .ok_or_else(|| Refusal::missing("the server has no manifest of it"))
        })
        .for_operators(),
        Route::get("/topologies/{name}/series", ("series", "Its figures over time"), |asked, span: Span| {
            asked.topology()?.series(span.seconds.unwrap_or(900))
        }),
        Route::get(
            "/topologies/{name}/errors",
            ("errors", "Its troubles and dead letters"),
            |asked, latest: Latest| asked.topology()?.errors(latest.count() as usize),
        ),
        Route::get(
            "/topologies/{name}/tap",
            ("tap", "Records that pass in the next two seconds"),
            |asked, tap: Tap| {
                asked.topology()?.tap(&tap.stream, Latest { limit: tap.limit }.count() as usize)
            },
        ),
        Route::get(
            "/topologies/{name}/decisions",
            ("decisions", "Its sidecar's decisions"),
            |asked, latest: Latest| asked.topology()?.decisions(latest.count()),
        ),
        Route::get("/topologies/{name}/decisions/{id}", ("decision", "One decision"), |asked, _: Nothing| {
            asked.topology()?.decision(asked.id()?)
        }),
        Route::get(
            "/topologies/{name}/models",
            ("models", "Its models and learners"),
            |asked, _: Nothing| asked.topology()?.models(),
        ),
        Route::get(
            "/topologies/{name}/what-if",
            ("what_if", "What it would take at another rate or SLO"),
            |asked, question: Question| {
                let (topology, _turn) = (asked.topology()?, PONDERING.lock());
                topology.what_if(&question)
            },
        ),
    ]
}

fn changes() -> Vec<Route> {
    vec![
        Route::post("/topologies/{name}/activate", ("activate", "Resume it"), |asked, _: Nothing| {
            asked.change("activate", |hosted| asked.server.activate(hosted))
        }),
        Route::post(
            "/topologies/{name}/deactivate",
            ("deactivate", "Stop it, and keep it"),
            |asked, it: Deactivate| {
                let action = if it.drain { "drain and deactivate" } else { "deactivate" };
                asked.change(action, |hosted| asked.server.deactivate(hosted, it.drain))
            },
        ),
        Route::post("/topologies/{name}/kill", ("kill", "Stop it, and remove it"), kill),
        Route::post(
            "/topologies/{name}/rebalance",
            ("rebalance", "Set its configuration, and hold it"),
            rebalance,
        ),
        Route::post("/topologies/{name}/hold", ("hold", "Keep its sidecar from changing it"), hold),
        Route::post(
            "/topologies/{name}/rollback",
            ("rollback", "Undo its sidecar's last change"),
            |asked, _: Nothing| asked.change("roll back", |hosted| hosted.give(Order::Rollback)),
        ),
        Route::post(
            "/topologies/{name}/decisions/{id}/approve",
            ("approve", "Carry out a recommendation"),
            |asked, _: Nothing| answer(asked, "approve", Order::Approve),
        ),
        Route::post(
            "/topologies/{name}/decisions/{id}/reject",
            ("reject", "Turn a recommendation down"),
            |asked, _: Nothing| answer(asked, "reject", Order::Reject),
        ),
    ]
}

fn about(Asked { server, caller, .. }: &Asked, _: Nothing) -> Result<About, Refusal> {
    let (version, who) = (env!("CARGO_PKG_VERSION").to_owned(), caller.name.clone());
    Ok(About { version, who, role: caller.access, takes_submissions: server.home.is_some() })
}

fn answer(asked: &Asked, verb: &str, order: fn(i64) -> Order) -> Result<Done, Refusal> {
    let id = asked.id()?;
    asked.change(format!("{verb} {id}"), |hosted| hosted.give(order(id)))
}

/// Its topology need not be listed any more.
fn kill(asked: &Asked, request: Kill) -> Result<Done, Refusal> {
    let (server, name) = (&asked.server, asked.name());
    let action = match (request.drain, request.purge) {
        (false, false) => "kill",
        (false, true) => "kill and purge",
        (true, false) => "drain and kill",
        (true, true) => "drain, kill and purge",
    };
    let _turn = server.take_turn(name)?;
    server.services.changes.record(&asked.caller, name, action.into(), || server.kill(name, request))
}

fn rebalance(asked: &Asked, request: Rebalance) -> Result<Done, Refusal> {
    let hold = request.hold.as_deref().map_or(Ok(HOLD_AFTER_REBALANCE), duration)?;
    let Rebalance { workers, threads, queue_bytes, parallelism, .. } = &request;
    if workers.or(*threads).is_none() && queue_bytes.is_none() && parallelism.is_empty() {
        return Err(Refusal::invalid(
            "say what to change: the workers, the threads, an operator's executors or the queues",
        ));
    }
    asked.change("rebalance", |hosted| hosted.rebalance(&request, hold, &asked.caller.name))
}

fn hold(asked: &Asked, request: Hold) -> Result<Done, Refusal> {
    let length = duration(&request.duration)?;
    let action = if length.is_zero() {
        "release".into()
    } else {
        format!("hold for {}", show_seconds(length.as_secs_f64()))
    };
    asked.change(action, |hosted| hosted.hold(length).map(|()| Hold::outcome(&hosted.name, length)))
}

fn duration(text: &str) -> Result<Duration, Refusal> {
    parse_duration(text)
        .ok_or_else(|| Refusal::invalid("write a hold as a duration of up to ten years, such as 2h"))
}
