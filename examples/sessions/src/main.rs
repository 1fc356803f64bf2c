//! `orientstream`, with one more bolt. Try `cargo run -- run visits --set input=clicks.jsonl`.

mod sessions;

use std::process::ExitCode;

use orientstream::{App, Component, Topology};

use crate::sessions::{Click, Sessions};

fn main() -> ExitCode {
    let clicks = Component::new("file").set("path", "${input}").set("format", "json").fields::<Click>();
    let visits = Topology::new("visits")
        .set("params.input", "-")
        .spout("clicks", clicks.set("event_time.field", "at"))
        .bolt("sessions", Component::new("sessions").from("clicks").set("gap", "30m"))
        .sink("out", Component::new("file").from("sessions").set("path", "-").set("format", "json"));
    App::new().keyed_bolt::<Sessions>("sessions").topology(&visits).main()
}
