//! The brakes of a `run`, whose sidecar looks for orders in its store.

use std::time::{Duration, Instant};

use orientstream_server::TOPOLOGIES;
use orientstream_server::api::{Decisions, Done};
use orientstream_sidecar::{Order, Status, StoredDecision};

use crate::exit::Exit;
use crate::offline::{Opened, StoreArguments};

/// A sidecar looks for orders once a second.
const WAIT_FOR_SIDECAR: Duration = Duration::from_secs(5);
const WAIT_FOR_REDEPLOY: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

pub fn decision(Opened { store, topology }: &Opened, id: i64) -> Result<StoredDecision, Exit> {
    let found = store.decision(topology, id).map_err(Exit::Failed)?;
    found.ok_or_else(|| {
        Exit::Usage(format!("`{topology}` has no decision {id}; see `recommendations --history`"))
    })
}

pub fn latest(Opened { store, topology }: &Opened, count: u32) -> Result<Decisions, Exit> {
    let decisions = store.decisions(topology, i64::MAX, count).map_err(Exit::Failed)?;
    let held_seconds = store.hold_left(topology).map_err(Exit::Failed)?.map(|left| left.as_secs_f64());
    Ok(Decisions { topology: topology.clone(), held_seconds, decisions })
}

/// Returns the topology's name.
pub fn hold(store: &StoreArguments, length: Duration) -> Result<String, Exit> {
    let Opened { store, topology } = open_for_orders(store)?;
    store.hold(&topology, length).map_err(Exit::Failed)?;
    Ok(topology)
}

pub fn give(order: Order, store: &StoreArguments) -> Result<Done, Exit> {
    let opened = open_for_orders(store)?;
    if let Order::Approve(id) | Order::Reject(id) = order
        && let status = decision(&opened, id)?.status
        && status != Status::Pending
    {
        return Err(Exit::Failed(format!(
            "decision {id} is not waiting for an answer: its status is `{status}`"
        )));
    }
    let (Opened { store, topology }, given) = (opened, Instant::now());
    let id = store.give_order(&topology, order).map_err(Exit::Failed)?;
    loop {
        if let Some(answer) = store.answer_to(id).map_err(Exit::Failed)? {
            return Ok(Done { topology, message: answer.map_err(Exit::Failed)? });
        }
        if given.elapsed() > WAIT_FOR_SIDECAR && store.withdraw_order(id).map_err(Exit::Failed)? {
            return Err(Exit::Failed(format!(
                "no sidecar answered, so nothing was changed; `{topology}` must be running, with tuning on"
            )));
        }
        if given.elapsed() > WAIT_FOR_REDEPLOY {
            return Err(Exit::Failed(
                "the sidecar took the order and has not answered; see `recommendations --history`".into(),
            ));
        }
        std::thread::sleep(POLL);
    }
}

/// A server does not look in its store, since it must know who gave an order.
fn open_for_orders(store: &StoreArguments) -> Result<Opened, Exit> {
    match store.location()?.file().is_none_or(|file| file.with_file_name(TOPOLOGIES).is_dir()) {
        true => Err(Exit::Usage("that is a server's store; reach its topologies with `--server URL`".into())),
        false => store.open(),
    }
}
