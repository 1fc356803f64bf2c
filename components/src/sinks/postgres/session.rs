//! A connection that is made again whenever it breaks. Work is done in whole transactions, which are repeated for as
//! long as an outage lasts.

use std::io::ErrorKind;
use std::pin::pin;
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};
use orientstream_spec::units::show_seconds;
use sqlx::postgres::PgDatabaseError;
use sqlx::{ConnectOptions, Error, PgConnection, raw_sql};
use tokio::runtime::{Builder, Runtime};

use super::address::Address;
use crate::patience::{Patience, Setback};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// It doubles each time that it is reached, so that a transaction that is only slow gets through.
const FIRST_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest that an abort goes unseen.
const ABORT_CHECK: Duration = Duration::from_millis(200);
/// A process that is paused must not keep its locks from the one that takes over. A row that breaks a deferred
/// constraint must fail on its own, and not at the commit.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
                     SET LOCAL idle_in_transaction_session_timeout = '30s'; SET CONSTRAINTS ALL IMMEDIATE";

pub enum Trouble {
    Driver(Error),
    Ours(Failure),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Ours(failure)
    }
}

pub struct Session {
    // It comes first, because it must be dropped before its runtime.
    connection: Option<PgConnection>,
    runtime: Runtime,
    address: Address,
    patience: Patience,
}

impl Session {
    pub fn new(address: Address, context: &Context) -> Result<Self, Failure> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::new(format!("cannot start a client: {error}")))?;
        Ok(Self {
            connection: None,
            runtime,
            patience: Patience::new(address.name.clone(), context),
            address,
        })
    }

    /// An attempt whose commit got no answer is repeated too. `purpose` follows "does not".
    pub fn transact<T>(
        &mut self,
        purpose: &str,
        work: impl AsyncFn(&mut PgConnection) -> Result<T, Trouble>,
    ) -> Result<T, Failure> {
        let Self { connection: kept, runtime, address, patience } = self;
        let mut timeout = FIRST_TIMEOUT;
        let late = |timeout: Duration| {
            Setback::Passing(format!("no answer in {}", show_seconds(timeout.as_secs_f64())))
        };
        patience.retry(&format!("does not {purpose}"), || {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => wait(runtime, &patience.abort, CONNECT_TIMEOUT, address.options.connect())
                    .ok_or_else(|| late(CONNECT_TIMEOUT))?
                    .map_err(|error| judge(error, &address.name, "let us in"))?,
            };
            let attempt = async {
                raw_sql(BEGIN).execute(&mut connection).await?;
                let done = work(&mut connection).await?;
                raw_sql("COMMIT").execute(&mut connection).await?;
                Ok(done)
            };
            // Closing the connection rolls back whatever has failed.
            match wait(runtime, &patience.abort, timeout, attempt) {
                Some(Ok(done)) => {
                    *kept = Some(connection);
                    Ok(done)
                }
                Some(Err(Trouble::Driver(error))) => Err(judge(error, &address.name, purpose)),
                Some(Err(Trouble::Ours(failure))) => Err(Setback::Final(failure)),
                None => {
                    timeout = timeout.saturating_mul(2);
                    Err(late(timeout / 2))
                }
            }
        })
    }
}

/// `None` at the timeout or an abort.
fn wait<T>(runtime: &Runtime, abort: &Stop, timeout: Duration, future: impl Future<Output = T>) -> Option<T> {
    runtime.block_on(async {
        let (mut future, began) = (pin!(future), Instant::now());
        while began.elapsed() < timeout && !abort.is_requested() {
            if let Ok(done) = tokio::time::timeout(ABORT_CHECK, &mut future).await {
                return Some(done);
            }
        }
        None
    })
}

fn said(error: &Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// The server's words, if a row is to blame: a bad value, a broken constraint or limit, or a trigger's exception.
pub fn fault_of_a_row(error: &Error) -> Option<String> {
    let said = said(error)?;
    let is_of_a_row = ["21", "22", "23", "44", "54", "P0"].iter().any(|class| said.code().starts_with(class));
    is_of_a_row.then(|| said.message().to_owned())
}

fn judge(error: Error, name: &str, purpose: &str) -> Setback {
    let lasting = |why: &str, fix: &str| {
        Setback::Final(Failure::lasting(format!("{name} does not {purpose}: {why}{fix}")))
    };
    let Some(said) = said(&error) else {
        let why = error.to_string();
        return match error {
            _ if why.contains("certificate verify failed") => lasting(
                &why,
                "; the server's certificate is not trusted: `tls.ca` must have signed it, and it must be current and \
                 name the host in `url`",
            ),
            _ if why.contains("alert") && (why.contains("certificate") || why.contains("unknown ca")) => {
                lasting(&why, "; the server does not accept our certificate, so check `tls.certificate`")
            }
            Error::Tls(_) if why.contains("does not support TLS") => {
                lasting(&why, "; remove `tls`, or turn it on there")
            }
            Error::Tls(_) if ["PEM", "PKCS", "key values mismatch"].iter().any(|it| why.contains(it)) => {
                lasting(&why, "; the files in `tls` must be PEM, and its key the certificate's, in PKCS #8")
            }
            Error::Io(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
                lasting(&why, "; check the files in `tls`")
            }
            Error::Io(error) => Setback::Passing(error.to_string()),
            Error::Tls(_) | Error::Protocol(_) => Setback::Passing(why),
            _ => lasting(&why, ""),
        };
    };
    match (said.code(), said.code().get(..2).unwrap_or_default()) {
        // A lost connection, a conflict, a lack of room, a shutdown, a standby, or our own timeout.
        (_, "08" | "40" | "53" | "57" | "58") | ("25006" | "25P03" | "55P03", _) => {
            Setback::Passing(said.message().to_owned())
        }
        ("28P01", _) => lasting(said.message(), "; the user or the password is wrong"),
        ("42P10", _) => {
            lasting(said.message(), "; give the table a primary key or a unique index on the sink's key")
        }
        ("22023", _) if said.message().contains("identifier") => {
            lasting(said.message(), "; in `table`, put double quotes around a name with signs in it")
        }
        ("42701" | "428C9", _) => {
            lasting(said.message(), "; rename that field, or leave it out, with a `select` bolt")
        }
        ("42501", _) => lasting(said.message(), "; ask its administrator for that right"),
        _ => lasting(said.message(), ""),
    }
}
