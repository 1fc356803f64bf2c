//! The commands that talk to a server.

mod control;
mod submit;
mod table;
mod top;
mod views;

use std::path::PathBuf;

use clap::Args;
use orientstream_server::Client;
use orientstream_server::api::{Done, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use self::control::{
    DeactivateArguments, KillArguments, RebalanceArguments, activate, deactivate, kill, rebalance,
};
pub use self::submit::{SubmitArguments, submit};
pub use self::top::{TopArguments, top};
pub use self::views::{ChangesArguments, ErrorsArguments, TapArguments, changes, errors, list, status, tap};
use crate::exit::Exit;
use crate::listen::USUAL_ADDRESS;
use crate::log::{printable, to_stdout};

const TOKEN: &str = "ORIENTSTREAM_TOKEN";

/// A token is never a flag, since other users can see a command line.
#[derive(Args)]
#[command(next_help_heading = "Server (a token comes from ORIENTSTREAM_TOKEN)")]
pub struct ServerArguments {
    /// The server to talk to
    #[arg(long, value_name = "URL", env = "ORIENTSTREAM_SERVER", default_value = USUAL_ADDRESS)]
    server: String,
    /// Trust these certificates, in PEM form, in place of the system's
    #[arg(long, value_name = "FILE", env = "ORIENTSTREAM_CA")]
    ca: Option<PathBuf>,
}

impl ServerArguments {
    pub fn client(&self) -> Result<Client, Exit> {
        let token = std::env::var(TOKEN).ok().map(|token| token.trim().to_owned());
        Client::new(&self.server, token.filter(|it| !it.is_empty()), self.ca.as_deref()).map_err(Exit::Usage)
    }
}

#[derive(Args)]
pub struct TopologyArguments {
    /// The topology's name
    name: String,
    #[command(flatten)]
    server: ServerArguments,
}

impl TopologyArguments {
    fn get<T: DeserializeOwned>(&self, rest: &str, query: &impl Serialize) -> Result<T, Exit> {
        Ok(self.server.client()?.get(&Client::topology(&self.name, rest), query)?)
    }

    fn change(&self, rest: &str, body: &impl Serialize, json: bool) -> Result<(), Exit> {
        let done: Done = self.server.client()?.post(&Client::topology(&self.name, rest), body)?;
        show(&done, json, |done| done.message.clone());
        Ok(())
    }
}

fn show<T: Serialize>(reply: &T, json: bool, as_text: impl FnOnce(&T) -> String) {
    to_stdout(&if json { json!(reply).to_string() } else { printable(as_text(reply).trim_end()) });
}

impl From<Refusal> for Exit {
    fn from(Refusal { status, error, .. }: Refusal) -> Self {
        match status {
            409 | 500.. => Self::Failed(printable(&error)),
            _ => Self::Usage(printable(&error)),
        }
    }
}
