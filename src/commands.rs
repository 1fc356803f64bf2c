//! From a parsed command line to the code that carries it out.

use std::process::ExitCode;

use clap::CommandFactory;
use orientstream_sidecar::Order;

use crate::cli::{Cli, Command};
use crate::log::to_stdout;
use crate::{
    brakes, check, demo, flux, generate, init, offline, profile, remote, run, savepoint, serve, simulate,
    workers,
};

pub fn carry_out(Cli { command, json }: Cli) -> ExitCode {
    let outcome = match command {
        Command::Demo(arguments) => demo::demo(&arguments, json),
        Command::Init(arguments) => init::init(&arguments, json),
        Command::Run(arguments) => run::run(&arguments, json),
        Command::Worker(arguments) => workers::worker(&arguments, json),
        Command::Cluster(command) => workers::cluster(&command, json),
        Command::Serve(arguments) => serve::serve(&arguments, json),
        Command::Sidecar(arguments) => serve::sidecar(&arguments, json),
        Command::Submit(arguments) => remote::submit(&arguments, json),
        Command::List(server) => remote::list(&server, json),
        Command::Status(topology) => remote::status(&topology, json),
        Command::Top(arguments) => remote::top(&arguments, json),
        Command::Tap(arguments) => remote::tap(&arguments),
        Command::Errors(arguments) => remote::errors(&arguments, json),
        Command::Changes(arguments) => remote::changes(&arguments, json),
        Command::Activate(topology) => remote::activate(&topology, json),
        Command::Deactivate(arguments) => remote::deactivate(&arguments, json),
        Command::Rebalance(arguments) => remote::rebalance(&arguments, json),
        Command::Kill(arguments) => remote::kill(&arguments, json),
        Command::Validate(manifest) => check::validate(&manifest, json),
        Command::Explain(manifest) => check::explain(&manifest, json),
        Command::ImportFlux(arguments) => flux::import(&arguments, json),
        Command::Savepoint(command) => savepoint::savepoint(&command, json),
        Command::Recommendations(arguments) => brakes::recommendations(&arguments, json),
        Command::Approve(answer) => brakes::give(Order::Approve(answer.id), &answer.whose, json),
        Command::Reject(answer) => brakes::give(Order::Reject(answer.id), &answer.whose, json),
        Command::Hold(arguments) => brakes::hold(&arguments, json),
        Command::Rollback(whose) => brakes::give(Order::Rollback, &whose, json),
        Command::Simulate(arguments) => simulate::simulate(&arguments, json),
        Command::Profile(arguments) => profile::profile(&arguments, json),
        Command::ProfileTrial => profile::run_trial(),
        Command::Samples(command) => offline::samples(&command, json),
        Command::Models(command) => offline::models(&command, json),
        Command::Train(arguments) => offline::train(&arguments, json),
        Command::Predict(arguments) => offline::predict(&arguments, json),
        Command::Evaluate(arguments) => offline::evaluate(&arguments, json),
        Command::Generate(arguments) => generate::generate(&arguments, json),
        Command::Schema => {
            to_stdout(&format!("{:#}", orientstream_components::manifest_schema()));
            Ok(())
        }
        Command::Completions { shell } => {
            to_stdout(&completions(shell));
            Ok(())
        }
    };
    outcome.map_or_else(|exit| exit.report(json), |()| ExitCode::SUCCESS)
}

/// For the name that this binary was started under, since a user's own has another.
fn completions(shell: clap_complete::Shell) -> String {
    let started_as = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let (name, mut script) = (started_as.file_name().and_then(|name| name.to_str()), Vec::new());
    clap_complete::generate(shell, &mut Cli::command(), name.unwrap_or("orientstream"), &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
