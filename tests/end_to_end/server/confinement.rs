//! What a submitted manifest may reach, and what becomes of its secrets.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use super::{has_read, steady};
use crate::support::http::{Response, Service};
use crate::support::{Scratch, wait_until};

const SECRET: &str = "hunter2-s3cr3t";

fn copying(from: &str, to: &str) -> String {
    format!(
        "version: 1\nname: copy\nspouts: {{in: {{type: file, path: '{from}', format: lines}}}}\n\
         sinks: {{out: {{type: file, from: in, path: '{to}', if_exists: replace}}}}"
    )
}

#[test]
fn a_manifest_reaches_only_the_allowed_folders() {
    let (scratch, outside) = (Scratch::new(), Scratch::new());
    let (private, folder) = (outside.write("private.txt", "private\n"), outside.path(""));
    scratch.write("in.txt", "public\n");
    symlink(&folder, scratch.path("linked")).unwrap();
    symlink(outside.path("new.txt"), scratch.path("dangling")).unwrap();
    let server = scratch.serve(&[scratch.tokens()]);
    let climbing = format!("../{}/private.txt", folder.file_name().unwrap().display());
    for from in [
        private.to_str().unwrap(),
        &climbing,
        "linked/private.txt",
        "linked/*.txt",
        "tokens",
        "tok*",
        "state/sidecar.db",
    ] {
        server.submit(&copying(from, "out.jsonl"), "").exits_with(2).says("server");
    }
    for to in [
        "linked/new.txt",
        "dangling",
        "tokens",
        "state/topologies/x/submission.json",
        "missing/../../new.txt",
    ] {
        server.submit(&copying("in.txt", to), "").exits_with(2).says("does not let manifests use");
    }
    let by_parameter = format!("params: {{file: in.txt}}\n{}", copying("${file}", "out.jsonl"));
    server
        .submit(&by_parameter, &format!("--set file={}", private.display()))
        .exits_with(2)
        .says("--allow-dir");
    assert!(!outside.path("new.txt").exists() && !scratch.path("out.jsonl").exists());
    server.stop();

    let server = scratch.serve(&["--allow-dir=.", &format!("--allow-dir={}", folder.display())]);
    server.submit(&copying("linked/private.txt", "out.jsonl"), "").succeeds();
    wait_until("it is copied", || scratch.lines_so_far("out.jsonl").contains("private"));
}

#[test]
fn a_program_starts_only_where_that_is_allowed() {
    let scratch = Scratch::new();
    let manifest = steady("ids").replace(
        "{type: filter, from: ids, where: id % 2 = 0}",
        "{type: shell, from: ids, command: [touch, started], fields: {id: int64}}",
    );
    let server = scratch.serve(&[]);
    server.submit(&manifest, "").exits_with(2).says("--allow-programs");
    server.stop();
    assert!(!scratch.path("started").exists());
    let server = scratch.serve(&["--allow-programs"]);
    server.submit(&manifest, "");
    wait_until("it is started", || scratch.path("started").exists());
}

#[test]
fn a_secret_is_used_and_appears_nowhere() {
    // It fails at first, and then hands the key back, as a careless service would.
    let service = Service::start(Duration::ZERO, |request| match request.number {
        _ if !request.path.ends_with(SECRET) => Response::status(404),
        ..8 => Response { body: request.path.clone(), ..Response::status(503) },
        8..12 => Response { body: request.path.clone(), ..Response::status(400) },
        _ => Response::json(format!(r#"{{"owner": "{SECRET}"}}"#)),
    });
    let manifest = format!(
        "version: 1\nname: enrich\nspouts: {{ids: {{type: generator, dataset: ids, rate: 20/s}}}}\n\
         bolts: {{owner: {{type: http_lookup, from: ids, url: '{}/{{id}}?key=${{env:APP_KEY}}', fields: {{owner: string}}}}}}\n\
         sinks: {{out: {{type: count, from: owner}}}}",
        service.url()
    );
    let scratch = Scratch::new();
    let variables = [("APP_KEY", SECRET), ("OTHER_KEY", SECRET), ("ORIENTSTREAM_TOKEN", SECRET)];
    let server = scratch.serve_with(&["--allow-env=APP_*", "--allow-env=ORIENT*"], &variables);
    let mut shown = String::new();
    for name in ["OTHER_KEY", "ORIENTSTREAM_TOKEN"] {
        shown += &server
            .submit(&manifest.replace("APP_KEY", name), "")
            .exits_with(2)
            .says("does not let manifests read")
            .stderr;
    }
    shown += &server
        .submit(&manifest.replace("dataset: ids", "dataset: '${env:APP_KEY}'"), "")
        .exits_with(2)
        .stderr;
    shown += &server.submit(&manifest, "--dry-run --json").succeeds().stdout;
    server.submit(&manifest, "").succeeds();
    wait_until("the service gets the key", || service.requests() > 12);
    server.await_status("enrich", "it reads", has_read);
    wait_until("a record is tapped", || {
        let tapped = server.says("tap enrich owner");
        shown += &tapped;
        tapped.contains("env:APP_KEY")
    });
    for path in ["", "/manifest", "/errors", "/series", "/decisions", "/models"] {
        shown += &server.get(&format!("/topologies/enrich{path}")).to_string();
    }
    assert!(shown.contains("400"), "the refused requests are among the errors");
    shown += &(server.read("/metrics").body + &server.says("changes"));
    shown += &server.stop().stderr;
    assert!(!shown.contains(SECRET), "{shown}");
    assert_nowhere_in(&scratch.path("state"));
}

fn assert_nowhere_in(path: &Path) {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| assert_nowhere_in(&entry.unwrap().path())),
        Err(_) => assert!(
            !String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(SECRET),
            "{}",
            path.display()
        ),
    }
}
