//! The commands of `cargo xtask`.

use std::process::ExitCode;

use xtask::chaos::Chaos;
use xtask::install::Trial;
use xtask::kafka::{self, Broker, Distribution};
use xtask::{Result, cargo, duckdb, java, kubernetes, lint, node, process, seaweedfs, system};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [FILTER…]                       lint, then run every test against a Kafka broker of its own
  lint-python                          run only ruff and mypy
  lint-java                            run only javac and Checkstyle
  chaos [--faults N] [--seed S]        check three Kafka jobs' results under 200 faults in one process
        [--process | --workers]        and 100 across workers, or under N, or in one of the two alone
  bench [NAME…] [--scale F]            run the benchmarks, or those named
  install [--debug]                    try both ways of installing, and the library, outside the checkout
  kafka                                leave a broker running on 127.0.0.1:9092
  kafka --stop                         stop it and discard its topics
  kafka --kill                         kill it and keep its topics for the next start
  kafka --restart                      kill it and start it again
  kafka topic NAME… [--partitions N]   create topics
  kafka produce TOPIC                  send each line of standard input
  kafka consume TOPIC [--count N]      print a topic from its start

Every kafka command takes --port N.";

/// Tests spend most of their time waiting for paced input and for samples, so more can run than there are cores.
const LEAST_TEST_THREADS: usize = 5;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let result = match arguments.as_slice() {
        ["help" | "--help" | "-h"] | ["test" | "chaos" | "kafka", "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["test", filters @ ..] => test(filters),
        ["lint-python"] => lint::python(),
        ["lint-java"] => java::lint(),
        ["chaos", rest @ ..] => match Chaos::parse(rest) {
            Ok(chaos) => chaos.run(),
            Err(error) => return misused(&error.to_string()),
        },
        ["bench", names @ ..] => bench(names),
        ["install"] => Trial::run(false),
        ["install", "--debug"] => Trial::run(true),
        ["kafka", rest @ ..] => match kafka::Request::parse(rest) {
            Ok(request) => request.carry_out(),
            Err(error) => return misused(&error.to_string()),
        },
        [] => return misused("name a command"),
        [other, ..] => return misused(&format!("there is no command `{other}`")),
    };
    if let Err(error) = result {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn misused(message: &str) -> ExitCode {
    eprintln!("error: {message}\n\n{USAGE}");
    ExitCode::from(2)
}

fn test(filters: &[&str]) -> Result<()> {
    system::ensure(system::BUILD_TOOLS)?;
    system::ensure(&[system::CHROMIUM])?;
    system::ensure(&[system::POSTGRES])?;
    let distribution = Distribution::fetch()?;
    let duckdb = duckdb::fetch()?;
    seaweedfs::fetch()?;
    kubernetes::fetch()?;
    process::run(&mut cargo::command(&["fmt", "--all", "--check"]))?;
    lint::python()?;
    node::lint()?;
    java::lint()?;
    process::run(&mut cargo::command(&["fmt", "--check", "--manifest-path=examples/sessions/Cargo.toml"]))?;
    process::run(&mut cargo::command(&["clippy", "--all-targets", "--", "-D", "warnings"]))?;
    process::run(&mut cargo::command(&["test", "--no-run"]))?;
    let broker = Broker::start_temporary(&distribution)?;
    let mut tests = cargo::command(&["test", "--no-fail-fast", "--", "--include-ignored"]);
    tests.env(duckdb::VARIABLE, duckdb);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        tests.env("RUST_TEST_THREADS", cores.max(LEAST_TEST_THREADS).to_string());
    }
    process::run(tests.args(filters).env("ORIENTSTREAM_TEST_BROKERS", broker.address()))
}

fn bench(names: &[&str]) -> Result<()> {
    system::ensure(system::BUILD_TOOLS)?;
    process::run(cargo::command(&["bench", "--bench", "engine", "--"]).args(names))
}
