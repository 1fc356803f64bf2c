//! Kafka's jars, fetched once into the user's cache folder.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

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
        // The folder gets its name when it is whole, so an interrupted fetch is never taken for one.
        let partial = cache_folder()?.join(format!("fetching-{}", std::process::id()));
        fs::create_dir_all(&partial)?;
        fs::write(partial.join("pom.xml"), include_str!("pom.xml"))?;
        let mut maven = Command::new("mvn");
        maven.current_dir(&partial).args(["--batch-mode", "--quiet", COPY_JARS]);
        maven.arg(format!("-Dkafka.version={VERSION}"));
        maven.args(["-DincludeScope=runtime", "-DoutputDirectory=libs"]);
        let fetched = process::capture(&mut maven).and_then(|_| Ok(fs::rename(&partial, &folder)?));
        let _ = fs::remove_dir_all(&partial);
        match fetched {
            Err(error) if !folder.exists() => Err(error),
            _ => Ok(Self { folder }),
        }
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

pub fn cache_folder() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches.ok_or("set HOME or XDG_CACHE_HOME, so that Kafka has a folder")?.join("orientstream"))
}
