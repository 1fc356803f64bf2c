//! Kafka's jars, fetched once into the user's cache folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::cache::{cache_folder, fill};
use crate::{Result, process, system};

const VERSION: &str = "4.4.0";
const COPY_JARS: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";

pub struct Distribution {
    folder: PathBuf,
}

impl Distribution {
    pub fn fetch() -> Result<Self> {
        system::ensure(&[system::JAVA])?;
        let folder = cache_folder()?.join(format!("kafka-{VERSION}"));
        if folder.exists() {
            return Ok(Self { folder });
        }
        system::ensure(&[system::MAVEN])?;
        eprintln!("Fetching Apache Kafka {VERSION} into {}. This takes a few minutes.", folder.display());
        fill(&folder, |partial| {
            fs::write(partial.join("pom.xml"), include_str!("pom.xml"))?;
            let mut maven = Command::new("mvn");
            maven.current_dir(partial).args(["--batch-mode", "--quiet", COPY_JARS]);
            maven.arg(format!("-Dkafka.version={VERSION}"));
            maven.args(["-DincludeScope=runtime", "-DoutputDirectory=libs"]);
            process::capture(&mut maven).map(drop)
        })?;
        Ok(Self { folder })
    }

    /// The command that runs one of Kafka's main classes.
    pub fn java(&self, class: &str) -> Command {
        let mut command = Command::new("java");
        command.args(["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
        // This logger says when the broker is ready.
        command.arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info");
        command.arg("-cp").arg(self.folder.join("libs/*")).arg(class);
        command
    }
}
