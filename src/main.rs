//! The `orientstream` command, with the built-in components alone.

fn main() -> std::process::ExitCode {
    orientstream::App::new().main()
}
