//! A folder or an S3 prefix, behind a blocking facade.

use std::error::Error;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::Runtime;

use super::envelope::{self, Flaw};
use super::section::Malformed;
use crate::Failure;

/// Short, since the callers retry and raise an alarm while they do.
const S3_RETRY_TIME: Duration = Duration::from_secs(3);

/// Where a topology's state is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StateLocation {
    Folder(PathBuf),
    S3 { bucket: String, prefix: String },
}

impl StateLocation {
    /// A path, or `s3://BUCKET/PREFIX`.
    pub fn parse(text: &Path) -> Result<Self, String> {
        let Some((scheme, rest)) = text.to_str().and_then(|text| text.split_once("://")) else {
            return Ok(Self::Folder(text.to_owned()));
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if scheme != "s3" || bucket.is_empty() || !bucket.chars().all(is_name) || Key::parse(prefix).is_err()
        {
            return Err("write a folder or s3://BUCKET/PREFIX".to_owned());
        }
        Ok(Self::S3 { bucket: bucket.to_owned(), prefix: prefix.trim_matches('/').to_owned() })
    }

    pub fn within(&self, name: &str) -> Self {
        match self {
            Self::Folder(folder) => Self::Folder(folder.join(name)),
            Self::S3 { bucket, prefix } => {
                let prefix = format!("{prefix}/{name}").trim_start_matches('/').to_owned();
                Self::S3 { bucket: bucket.clone(), prefix }
            }
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(folder),
            Self::S3 { .. } => None,
        }
    }
}

impl fmt::Display for StateLocation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(out),
            Self::S3 { bucket, prefix } => {
                write!(out, "{}", format!("s3://{bucket}/{prefix}").trim_end_matches('/'))
            }
        }
    }
}

/// Why something stored cannot be had.
#[derive(Debug)]
pub enum Trouble {
    /// It is missing or corrupt, and says which file and how.
    Damaged(String),
    Failed(Failure),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Malformed> for Trouble {
    fn from(_: Malformed) -> Self {
        Self::Damaged("its entries are malformed".to_owned())
    }
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Damaged(how) => Failure::lasting(format!("stored state is damaged: {how}")),
            Trouble::Failed(failure) => failure,
        }
    }
}

/// The files under one prefix. A write is whole and durable when it returns.
#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    runtime: Arc<Runtime>,
    prefix: Key,
    shown: String,
    is_s3: bool,
}

impl fmt::Display for Objects {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.shown)
    }
}

impl Objects {
    /// A folder must exist.
    pub fn open(location: &StateLocation) -> Result<Self, Failure> {
        let cannot =
            |error: &dyn Error| Failure::lasting(format!("cannot open {location}: {}", cause(error)));
        let (store, prefix): (Arc<dyn ObjectStore>, _) = match location {
            StateLocation::Folder(folder) => {
                let store = LocalFileSystem::new_with_prefix(folder).map_err(|error| cannot(&error))?;
                (Arc::new(store.with_fsync(true)), Key::default())
            }
            StateLocation::S3 { bucket, prefix } => {
                let store = s3_builder(location)?.with_bucket_name(bucket).build();
                let prefix = Key::parse(prefix).map_err(|error| cannot(&error))?;
                (Arc::new(store.map_err(|error| cannot(&error))?), prefix)
            }
        };
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("store").enable_all().build();
        let runtime = Arc::new(runtime.map_err(|error| cannot(&error))?);
        Ok(Self { store, runtime, prefix, shown: location.to_string(), is_s3: location.folder().is_none() })
    }

    pub fn within(&self, folder: &str) -> Self {
        Self { prefix: self.key(folder), shown: format!("{self}/{folder}"), ..self.clone() }
    }

    fn key(&self, name: &str) -> Key {
        self.prefix.clone().join(name)
    }

    fn cannot(&self, verb: &str, error: &object_store::Error) -> Failure {
        let why = if self.is_s3 { s3_advice(&cause(error)) } else { cause(error) };
        Failure::new(format!("cannot {verb} {self}: {why}"))
    }

    pub fn write(&self, name: &str, file: Bytes) -> Result<(), Failure> {
        let written = self.runtime.block_on(self.store.put(&self.key(name), file.into()));
        written.map(drop).map_err(|error| self.cannot("write to", &error))
    }

    /// Returns false if the name is taken.
    pub fn create(&self, name: &str, file: Bytes) -> Result<bool, Failure> {
        match self.runtime.block_on(self.store.put_opts(&self.key(name), file.into(), PutMode::Create.into()))
        {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.cannot("write to", &error)),
        }
    }

    /// The body and the checksum of a file in an envelope.
    pub fn read(&self, name: &str) -> Result<(Bytes, u64), Trouble> {
        let read = self.runtime.block_on(async { self.store.get(&self.key(name)).await?.bytes().await });
        match read.as_ref().map(envelope::open) {
            Ok(Ok(opened)) => Ok(opened),
            Ok(Err(Flaw::Damaged(how))) => Err(self.damaged(name, how)),
            Ok(Err(Flaw::Newer(version))) => Err(Trouble::Failed(Failure::lasting(format!(
                "{self}/{name} was written by a newer OrientStream: it has checkpoint format {version} and this \
                 one reads up to {}. Upgrade, or use another state folder",
                envelope::VERSION
            )))),
            Err(object_store::Error::NotFound { .. }) => Err(self.damaged(name, "is missing")),
            Err(error) => Err(self.cannot("read from", error).into()),
        }
    }

    pub fn damaged(&self, name: &str, how: &str) -> Trouble {
        Trouble::Damaged(format!("{self}/{name} {how}"))
    }

    /// The names of the files, and of the folders.
    pub fn list(&self) -> Result<(Vec<String>, Vec<String>), Failure> {
        let listed = self.runtime.block_on(self.store.list_with_delimiter(Some(&self.prefix)));
        let listed = listed.map_err(|error| self.cannot("list", &error))?;
        let name = |key: &Key| key.filename().map(str::to_owned);
        let files = listed.objects.iter().filter_map(|object| name(&object.location)).collect();
        Ok((files, listed.common_prefixes.iter().filter_map(name).collect()))
    }

    pub fn files(&self) -> Result<Vec<String>, Failure> {
        Ok(self.list()?.0)
    }

    pub fn remove(&self, name: &str) -> Result<(), Failure> {
        match self.runtime.block_on(self.store.delete(&self.key(name))) {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.cannot("remove a file from", &error)),
        }
    }
}

fn s3_builder(location: &StateLocation) -> Result<AmazonS3Builder, Failure> {
    use AmazonS3ConfigKey::*;
    let builder = AmazonS3Builder::from_env();
    // Left alone, the client would ask the cloud's metadata service, which elsewhere only hangs.
    let sources = [
        AccessKeyId,
        WebIdentityTokenFile,
        ContainerCredentialsRelativeUri,
        ContainerCredentialsFullUri,
        MetadataEndpoint,
    ];
    if sources.iter().all(|source| builder.get_config_value(source).is_none()) {
        return Err(Failure::refusal(format!(
            "there are no credentials for {location}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             AWS_METADATA_ENDPOINT to use the machine's role"
        )));
    }
    let is_plain =
        builder.get_config_value(&Endpoint).is_some_and(|endpoint| endpoint.starts_with("http://"));
    let builder = builder.with_retry(RetryConfig { retry_timeout: S3_RETRY_TIME, ..RetryConfig::default() });
    Ok(if is_plain { builder.with_config(Client(ClientConfigKey::AllowHttp), "true") } else { builder })
}

/// The innermost error, which says what happened without the layers that it passed.
fn cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The gist of the XML in which S3 refuses, and what to do about it.
fn s3_advice(cause: &str) -> String {
    let element = |name: &str| Some(cause.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let Some(code) = element("Code") else {
        return format!("{cause}; check AWS_ENDPOINT_URL or AWS_REGION, and that the store is running");
    };
    let fix = match code {
        "InvalidAccessKeyId" | "SignatureDoesNotMatch" => {
            "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        }
        "ExpiredToken" | "InvalidToken" => "; renew AWS_SESSION_TOKEN",
        "AccessDenied" => "; allow these credentials to list, read, write and delete there",
        "NoSuchBucket" => "; create the bucket, or correct `--state-dir`",
        "AuthorizationHeaderMalformed" | "PermanentRedirect" => "; check AWS_REGION",
        _ => "",
    };
    format!("{} ({code}){fix}", element("Message").unwrap_or("it refuses").trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_by_s3_is_cut_to_its_gist_and_says_what_to_do() {
        let answer = "404 Not Found: <?xml version=\"1.0\"?> <Error><Code>NoSuchBucket</Code>\
                      <Message>No such bucket.</Message><HostId>1629</HostId></Error>";
        let advice = "No such bucket (NoSuchBucket); create the bucket, or correct `--state-dir`";
        assert_eq!(s3_advice(answer), advice);
        assert!(s3_advice("Connection refused").starts_with("Connection refused; check AWS_ENDPOINT_URL"));
    }
}
