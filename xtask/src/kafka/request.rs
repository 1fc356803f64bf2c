//! What `cargo xtask kafka` was asked to do.

use std::net::TcpStream;
use std::num::NonZeroU16;
use std::process::Command;

use super::{Broker, Distribution};
use crate::flags::take_number;
use crate::{Result, process};

const DEFAULT_PORT: u16 = 9092;

#[derive(Debug, PartialEq)]
pub struct Request<'a> {
    port: u16,
    action: Action<'a>,
}

#[derive(Debug, PartialEq)]
enum Action<'a> {
    Start,
    Stop,
    Kill,
    Restart,
    CreateTopics { names: Vec<&'a str>, partitions: u16 },
    Produce { topic: &'a str },
    Consume { topic: &'a str, count: Option<u32> },
}

impl<'a> Request<'a> {
    pub fn parse(arguments: &[&'a str]) -> Result<Self> {
        let mut words = arguments.to_vec();
        let port = take_number(&mut words, "--port")?.map_or(DEFAULT_PORT, NonZeroU16::get);
        let partitions = take_number(&mut words, "--partitions")?.map(NonZeroU16::get);
        let count = take_number(&mut words, "--count")?;
        let has_flag = words.iter().any(|word| word.starts_with('-'));
        let action = match (words.as_slice(), partitions, count) {
            ([], None, None) => Action::Start,
            (["--stop"], None, None) => Action::Stop,
            (["--kill"], None, None) => Action::Kill,
            (["--restart"], None, None) => Action::Restart,
            (["topic", names @ ..], _, None) if !names.is_empty() && !has_flag => {
                Action::CreateTopics { names: names.to_vec(), partitions: partitions.unwrap_or(4) }
            }
            (["produce", topic], None, None) if !has_flag => Action::Produce { topic },
            (["consume", topic], None, _) if !has_flag => Action::Consume { topic, count },
            _ => return Err(format!("`kafka {}` is not a command", arguments.join(" ")).into()),
        };
        Ok(Self { port, action })
    }

    pub fn carry_out(&self) -> Result<()> {
        let port = self.port;
        match &self.action {
            Action::Start | Action::Restart => {
                if self.action == Action::Restart {
                    Broker::kill_lasting(port)?;
                }
                Broker::start_lasting(&Distribution::fetch()?, port)?;
                println!("Kafka is running on 127.0.0.1:{port}. Stop it with `{} --stop`.", self.prefix());
            }
            Action::Stop => match Broker::stop_lasting(port)? {
                true => println!("Stopped the broker on port {port}."),
                false => println!("No broker of ours is running on port {port}."),
            },
            Action::Kill => match Broker::kill_lasting(port)? {
                true => {
                    println!("Killed the broker on port {port}. `{}` brings its topics back.", self.prefix())
                }
                false => println!("No broker of ours is running on port {port}."),
            },
            Action::CreateTopics { names, partitions } => {
                for name in names {
                    let mut create = self.client("TopicCommand", name)?;
                    process::run(create.args([
                        "--create",
                        "--if-not-exists",
                        "--partitions",
                        &partitions.to_string(),
                    ]))?;
                }
            }
            Action::Produce { topic } => process::run(&mut self.client("ConsoleProducer", topic)?)?,
            Action::Consume { topic, count } => {
                let mut consume = self.client("consumer.ConsoleConsumer", topic)?;
                consume.args(["--from-beginning", "--isolation-level", "read_committed"]);
                process::run(consume.args(count.map(|count| format!("--max-messages={count}"))))?;
            }
        }
        Ok(())
    }

    /// One of Kafka's own command-line clients.
    fn client(&self, tool: &str, topic: &str) -> Result<Command> {
        let address = format!("127.0.0.1:{}", self.port);
        // Those clients would retry for a minute or for ever.
        if TcpStream::connect(&address).is_err() {
            return Err(format!("no broker is on {address}. Start one with `{}`", self.prefix()).into());
        }
        let mut command = Distribution::fetch()?.java(&format!("org.apache.kafka.tools.{tool}"));
        command.args(["--bootstrap-server", &address, "--topic", topic]);
        Ok(command)
    }

    fn prefix(&self) -> String {
        match self.port {
            DEFAULT_PORT => "cargo xtask kafka".to_owned(),
            port => format!("cargo xtask kafka --port {port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_go_anywhere() {
        let request = Request::parse(&["--port", "9", "topic", "a", "--partitions", "2", "b"]).unwrap();
        let action = Action::CreateTopics { names: vec!["a", "b"], partitions: 2 };
        assert_eq!(request, Request { port: 9, action });
    }

    #[test]
    fn a_misused_flag_is_refused() {
        for line in ["--port", "--port 0", "--stop --count 1", "topic", "topic a --stop", "produce a b"] {
            assert!(Request::parse(&line.split(' ').collect::<Vec<_>>()).is_err(), "{line}");
        }
    }
}
