//! A sidecar that reaches a topology through a server, from within its process or from another.
//!
//! It acts only under a lease, which the server checks at every call. So one that was paused, or cut off, finds that
//! it has been replaced and changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use orientstream_runtime::reach_fault;
use orientstream_sidecar::{Event, Note, Notebook};
use orientstream_spec::{Configuration, Description, Machine, Redeploy, Sample, Tunable};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Nothing, Phase, Refusal, Topologies};
use crate::{Client, Log};

pub const BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// Between a sidecar and a server of the same release.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// Every call but the request for a lease needs one.
    pub lease: Option<String>,
    #[schemars(with = "Value")]
    pub call: Call,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Lease {
        holder: String,
        version: String,
    },
    /// Waits for the next, and says what share of the machine the topology needs.
    Sample {
        need: Option<Machine>,
    },
    Apply {
        from: Configuration,
        to: Configuration,
        reason: String,
    },
    Note(Note),
    Event(Box<Event>),
}

#[derive(Serialize, Deserialize)]
pub struct Granted {
    pub lease: String,
    pub topology: Description,
}

#[derive(Serialize, Deserialize)]
pub struct Sampled {
    /// `None` if there was none in time.
    pub sample: Option<Sample>,
    pub offered: Option<Machine>,
}

pub type Link = Arc<dyn Fn(Message) -> Result<Value, Refusal> + Send + Sync>;

#[derive(Clone)]
struct Leased {
    link: Link,
    lease: Option<String>,
}

impl Leased {
    fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T, Refusal> {
        let reply = (self.link)(Message { lease: self.lease.clone(), call })?;
        serde_json::from_value(reply)
            .map_err(|error| Refusal::unavailable(format!("cannot read the reply: {error}")))
    }
}

impl Notebook for Leased {
    fn call(&mut self, note: Note) -> Result<Value, String> {
        let takes_order = matches!(note, Note::TakeOrder);
        let reply: Value = self.ask(Call::Note(note)).map_err(|refusal| refusal.error)?;
        if takes_order && !reply.is_null() {
            reach_fault("order-taken");
        }
        Ok(reply)
    }
}

struct Attended {
    server: Leased,
    topology: Description,
    /// What its decisions start from.
    current: Configuration,
    need: Option<Machine>,
    offered: Option<Machine>,
}

impl Tunable for Attended {
    fn describe(&self) -> Description {
        self.topology.clone()
    }

    fn sample(&mut self) -> Option<Sample> {
        loop {
            let Sampled { sample, offered } = self.server.ask(Call::Sample { need: self.need }).ok()?;
            if let Some(sample) = sample {
                (self.current, self.offered) = (sample.configuration.clone(), offered);
                return Some(sample);
            }
        }
    }

    fn apply(&mut self, to: &Configuration, reason: &str) -> Result<Redeploy, String> {
        let call = Call::Apply { from: self.current.clone(), to: to.clone(), reason: reason.to_owned() };
        let redeploy = self.server.ask(call).map_err(|refusal| refusal.error)?;
        reach_fault("redeploy-heard");
        self.current = to.clone();
        Ok(redeploy)
    }

    fn claim(&mut self, need: Machine) -> Option<Machine> {
        self.need = Some(need);
        self.offered
    }
}

/// Tunes one topology until it ends or the lease is lost. `on_lease` is called once it has that.
pub fn attend(link: Link, holder: &str, on_lease: &dyn Fn()) -> Result<(), Refusal> {
    let request = Call::Lease { holder: holder.to_owned(), version: env!("CARGO_PKG_VERSION").to_owned() };
    let Granted { lease, topology } = Leased { link: link.clone(), lease: None }.ask(request)?;
    on_lease();
    let (server, current) = (Leased { link, lease: Some(lease) }, topology.starting_configuration());
    let mut attended = Attended { server: server.clone(), topology, current, need: None, offered: None };
    orientstream_sidecar::run_with(&mut attended, Some(Box::new(server.clone())), &mut |event| {
        let _ = server.ask::<Value>(Call::Event(Box::new(event.clone())));
    });
    Ok(())
}

/// Tunes every running topology of a server that no other sidecar does. It waits for a server that is down, and
/// returns only if one refuses it.
pub fn attend_all(client: &Client, holder: &str, log: Log) -> Refusal {
    // What was last said of the server, and of each topology, so that nothing is said twice in a row.
    let (mut said, mut attempts) = (String::new(), BTreeMap::<String, Attempt>::new());
    loop {
        let listed = client.get::<Topologies>("/topologies", &Nothing {});
        let (event, news) = match &listed {
            Err(refusal) if refusal.status < 500 => return refusal.clone(),
            Err(refusal) => ("warning", format!("{}; trying again", refusal.error)),
            Ok(_) => ("connected", format!("connected to {}", client.url())),
        };
        if std::mem::replace(&mut said, news) != said {
            log.write(None, event, &said);
        }
        if let Ok(Topologies { topologies, .. }) = &listed {
            attempts.retain(|name, _| topologies.iter().any(|it| it.name == *name));
        }
        for topology in
            listed.into_iter().flat_map(|it| it.topologies).filter(|it| it.state == Phase::Running)
        {
            let Attempt { thread, said } = attempts.entry(topology.name.clone()).or_default();
            let news = match thread.take_if(|thread| thread.is_finished()).map(JoinHandle::join) {
                None => said.clone(),
                Some(Ok(Err(refusal))) if matches!(refusal.status, 400..=403) => return refusal,
                Some(Ok(Err(refusal))) => format!("standing by: {}", refusal.error),
                Some(Ok(Ok(()))) => "no longer tuning it".to_owned(),
                Some(Err(_)) => "the tuner has failed, and starts again. Please report this".to_owned(),
            };
            if std::mem::replace(said, news) != *said {
                log.write(Some(&topology.name), "standby", said);
            }
            thread.get_or_insert_with(|| spawn(client.clone(), topology.name, holder.to_owned(), log));
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
}

#[derive(Default)]
struct Attempt {
    thread: Option<JoinHandle<Result<(), Refusal>>>,
    said: String,
}

fn spawn(client: Client, name: String, holder: String, log: Log) -> JoinHandle<Result<(), Refusal>> {
    let path = Client::topology(&name, "/sidecar");
    let link: Link = Arc::new(move |message| client.post(&path, &message));
    std::thread::spawn(move || attend(link, &holder, &|| log.write(Some(&name), "leased", "tuning it")))
}
