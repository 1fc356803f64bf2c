//! Kafka's jars, fetched once into the user's cache folder.

use std::path::PathBuf;
use std::process::Command;

use crate::{Result, maven, system};

const VERSION: &str = "4.4.0";

pub struct Distribution {
    jars: PathBuf,
}

impl Distribution {
    pub fn fetch() -> Result<Self> {
        system::ensure(&[system::JAVA])?;
        let pom = include_str!("pom.xml").replace("${kafka.version}", VERSION);
        Ok(Self { jars: maven::jars(&format!("kafka-{VERSION}"), &pom)? })
    }

    /// The command that runs one of Kafka's main classes.
    pub fn java(&self, class: &str) -> Command {
        let mut command = Command::new("java");
        command.args(["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
        // This logger says when the broker is ready.
        command.arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info");
        command.arg("-cp").arg(self.jars.join("*")).arg(class);
        command
    }
}
