//! The brakes of a server's topologies.

use std::time::Duration;

use orientstream_server::Client;
use orientstream_server::api::{Decisions, Done, Hold, Latest, Nothing, Summary, Topologies};
use orientstream_sidecar::{Order, StoredDecision};

use super::Whose;
use crate::exit::Exit;

/// With its topology's name, which need not be given, since no two decisions on a server have one number.
pub fn decision(whose: &Whose, id: i64) -> Result<(String, StoredDecision), Exit> {
    let client = whose.server.client()?;
    for name in candidates(whose, &client, |_| true)? {
        match client.get(&Client::topology(&name, &format!("/decisions/{id}")), &Nothing {}) {
            Err(refusal) if refusal.status == 404 && whose.topology.is_none() => {}
            found => return Ok((name, found?)),
        }
    }
    Err(Exit::Usage(format!("the server has no decision {id}; see `recommendations --history`")))
}

pub fn latest(whose: &Whose, count: u32, only_waiting: bool) -> Result<Vec<Decisions>, Exit> {
    let client = whose.server.client()?;
    let names = candidates(whose, &client, |it| !only_waiting || it.recommendation.is_some())?;
    let ask =
        |name: &String| client.get(&Client::topology(name, "/decisions"), &Latest { limit: Some(count) });
    Ok(names.iter().map(ask).collect::<Result<_, _>>()?)
}

/// Returns the topology's name.
pub fn hold(whose: &Whose, length: Duration) -> Result<String, Exit> {
    let (client, request) = (whose.server.client()?, Hold { duration: format!("{}ms", length.as_millis()) });
    let done: Done = client.post(&Client::topology(&only_one(whose, &client)?, "/hold"), &request)?;
    Ok(done.topology)
}

pub fn give(order: Order, whose: &Whose) -> Result<Done, Exit> {
    let client = whose.server.client()?;
    let (id, verb) = match order {
        Order::Approve(id) => (id, "approve"),
        Order::Reject(id) => (id, "reject"),
        Order::Rollback => {
            return Ok(client.post(&Client::topology(&only_one(whose, &client)?, "/rollback"), &Nothing {})?);
        }
    };
    // The list needs no database, so a recommendation can be answered while that is down.
    let waiting =
        candidates(whose, &client, |it| it.recommendation.as_ref().is_some_and(|it| it.id == id))?.pop();
    let name = waiting.map_or_else(|| decision(whose, id).map(|(name, _)| name), Ok)?;
    Ok(client.post(&Client::topology(&name, &format!("/decisions/{id}/{verb}")), &Nothing {})?)
}

/// The topology that was named, or else those that `fits`.
fn candidates(whose: &Whose, client: &Client, fits: impl Fn(&Summary) -> bool) -> Result<Vec<String>, Exit> {
    if let Some(name) = &whose.topology {
        return Ok(vec![name.clone()]);
    }
    let Topologies { topologies, .. } = client.get("/topologies", &Nothing {})?;
    Ok(topologies.into_iter().filter(fits).map(|it| it.name).collect())
}

fn only_one(whose: &Whose, client: &Client) -> Result<String, Exit> {
    match &candidates(whose, client, |_| true)?[..] {
        [name] => Ok(name.clone()),
        [] => Err(Exit::Usage("the server has no topology".into())),
        names => Err(Exit::Usage(format!(
            "the server has {} topologies; choose one with `--topology`",
            names.len()
        ))),
    }
}
