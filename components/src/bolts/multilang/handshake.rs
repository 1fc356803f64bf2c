//! What a child is told when it starts.
//!
//! Task ids are local to a component: its own executors come first, from 1, then one for each input, and one that
//! stands for everything downstream.

use std::time::Duration;

use orientstream_runtime::Context;
use serde_json::{Value, json};

use super::config::TICK;
use super::{Config, Message, Streams, receive, send};
use crate::bolts::program::{Child, Trouble};

/// pystorm makes a named tuple of each stream's fields, which fails on these.
const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else \
                               except finally for from global if import in is lambda nonlocal not or pass raise \
                               return try while with yield";

/// A stream that a bolt reads, as Storm names it.
pub struct Source {
    pub component: String,
    pub stream: String,
    pub fields: Vec<String>,
}

#[derive(Clone)]
pub struct Handshake {
    conf: Value,
    context: Value,
    executors: usize,
    /// The answer to an emit that asks where it went.
    task_ids: String,
}

impl Handshake {
    pub fn new(id: &str, executors: u32, sources: &[Source], streams: &Streams, config: Config) -> Self {
        let own = std::iter::repeat_n(id, executors as usize);
        let tasks = own.chain(sources.iter().map(|source| source.component.as_str())).chain(["__downstream"]);
        let tasks: Vec<(String, &str)> = (1..).map(|task: u32| task.to_string()).zip(tasks).collect();
        let mut inputs = json!({});
        for Source { component, stream, fields } in sources {
            inputs[component][stream] = json!(identifiers(fields));
        }
        let task_ids = format!("[{}]", tasks.len());
        let context = json!({
            "componentid": id,
            "task->component": Value::from_iter(tasks),
            "source->stream->fields": inputs,
            "streams": Vec::from_iter(streams.fields().map(|(name, _)| name)),
            "stream->outputfields": Value::from_iter(streams.fields()),
        });
        Self { conf: config.0.into(), context, executors: executors as usize, task_ids }
    }

    /// Adds what Storm always has in its configuration, where `config` does not.
    pub fn with_defaults(mut self, topology: &str, timeout: Duration, tick: Option<Duration>) -> Self {
        let seconds = |time: Duration| time.as_secs_f64().ceil() as u64;
        for (name, value) in [
            ("topology.name", json!(topology)),
            ("topology.message.timeout.secs", json!(seconds(timeout))),
            (TICK, json!(tick.map(seconds))),
        ] {
            if self.conf.get(name).is_none() {
                self.conf[name] = value;
            }
        }
        self
    }

    pub fn task_of_source(&self, source: usize) -> usize {
        self.executors + source + 1
    }

    pub fn send_task_ids(&self, child: &mut Child) {
        send(child, self.task_ids.as_bytes());
    }

    /// `executor` counts from 0.
    pub fn perform(&self, child: &mut Child, executor: usize, context: &Context) -> Result<(), Trouble> {
        let mut setup = json!({"conf": self.conf, "context": self.context});
        setup["pidDir"] = json!(child.scratch().to_string_lossy());
        setup["context"]["taskid"] = json!(executor + 1);
        send(child, setup.to_string().as_bytes());
        let deadline = child.deadline();
        match receive(child, context, deadline)? {
            Some(Message::Pid) => Ok(()),
            Some(_) => Err(Trouble::Rubbish("another message before its `pid`".to_owned())),
            None => Err(Trouble::Late("answered the multi-lang handshake")),
        }
    }
}

/// `names`, changed only where a Python named tuple could not have them.
fn identifiers(names: &[String]) -> Vec<String> {
    let mut chosen: Vec<String> = Vec::new();
    for name in names {
        let mut identifier = name.replace(|c: char| !c.is_alphabetic() && !c.is_ascii_digit(), "_");
        if !identifier.starts_with(char::is_alphabetic) {
            identifier.insert(0, 'f');
        }
        while PYTHON_KEYWORDS.split(' ').any(|keyword| keyword == identifier)
            || chosen.contains(&identifier)
            || identifier != *name && names.contains(&identifier)
        {
            identifier.push('_');
        }
        chosen.push(identifier);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_python_refuses_are_changed() {
        let names = ["word", "a-b", "a_b", "from", "_id", "2nd", "größe", ""].map(str::to_owned);
        assert_eq!(identifiers(&names), ["word", "a_b_", "a_b", "from_", "f_id", "f2nd", "größe", "f"]);
    }
}
