//! `init`, `schema` and `completions`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::broker::{Topic, brokers};
use crate::support::{Running, Scratch, parse_rows};

/// The fields that were inferred, and what the starter then prints.
#[track_caller]
fn starter(name: &str, sample: impl AsRef<[u8]>) -> (Value, Vec<Value>) {
    let scratch = Scratch::new();
    scratch.write(name, sample);
    let fields =
        parse_rows(&scratch.run(&["init", name, "--json"]).succeeds().stdout).remove(0)["fields"].take();
    let run = scratch.run(&["run", "topology.yaml"]).succeeds();
    assert!(!run.stderr.contains("\"reason\""), "{}", run.stderr);
    (fields, parse_rows(&run.stdout))
}

#[test]
fn json_fields_are_inferred_and_the_starter_loses_nothing() {
    let records = [
        json!({"id": 1, "price": 2, "at": "2026-01-31T00:00:00Z", "tags": [], "odd: ${name}": "007", "who": {"ok": true}}),
        json!({"id": 2, "price": 2.5, "at": null, "tags": ["a"], "odd: ${name}": "8", "who": {"ok": false}}),
    ];
    let expected = json!({"id": "int64", "price": "float64", "at": "timestamp", "tags": ["string"], "odd: ${name}": "string", "who": {"ok": "bool"}});
    for sample in [format!("{}\n{}\n", records[0], records[1]), format!("\u{feff}{:#}", json!(records))] {
        let (fields, rows) = starter("my ${orders}.json", sample);
        assert_eq!((&fields, &rows[1]), (&expected, &records[1]));
    }
}

#[test]
fn a_stray_first_line_does_not_hide_json() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", "# exported\n{\"id\":1,\"who\":\"a\"}\n{\"id\":2,\"who\":\"b\"}\n");
    let said = scratch.run(&["init", "a.jsonl", "--json"]).succeeds();
    assert_eq!(parse_rows(&said.stdout)[0]["fields"], json!({"id": "int64", "who": "string"}));
}

#[test]
fn a_table_is_inferred_however_it_was_saved() {
    let plain = "zip,city,price,day,open\n01067,Köln,1.5,2026-01-31,true\n50667,Bonn,,2026-02-01,false\n";
    let expected = starter("a.csv", plain);
    assert_eq!(
        expected.0,
        json!({"zip": "string", "city": "string", "price": "float64", "day": "date", "open": "bool"})
    );
    assert_eq!(expected.1[0]["zip"], "01067");
    let german = plain.replace(',', ";").replace("1.5", "1,5").replace('\n', "\r\n");
    assert_eq!(starter("a.csv", Vec::from_iter(german.chars().map(|c| c as u8))), expected);
    let unicode = format!("\u{feff}{}", plain.replace(',', "\t"));
    assert_eq!(starter("a.txt", Vec::from_iter(unicode.encode_utf16().flat_map(u16::to_le_bytes))), expected);
    assert_eq!(
        starter("a.log", "[main] started\nall is well\n").1,
        [json!({"line": "[main] started"}), json!({"line": "all is well"})]
    );
}

#[test]
fn it_overwrites_nothing_and_says_why_a_sample_is_of_no_use() {
    let scratch = Scratch::new();
    scratch.run(&["init"]).succeeds();
    assert!(scratch.run(&["run", "topology.yaml", "--duration=2s"]).succeeds().stdout.contains("severity"));
    scratch.run(&["init"]).exits_with(2).says("cannot write to topology.yaml");
    scratch.write("empty.csv", "\n");
    scratch.run(&["init", "empty.csv", "--out=-"]).exits_with(2).says("no record");
    scratch.write("table.parquet", b"PAR1\0\x15a,b\n\0c,d\n");
    scratch.run(&["init", "table.parquet", "--out=-"]).exits_with(2).says("not text");
    scratch.run(&["init", "missing.csv", "--out=-"]).exits_with(2).says("missing.csv");
}

#[test]
#[ignore = "needs Kafka"]
fn a_topic_is_sampled() {
    let (scratch, topic) = (Scratch::new(), Topic::fresh("init", 2));
    topic.produce((0..3000).map(|id| json!({"id": id, "name": "a"}).to_string()));
    let said = scratch.run(&[
        "init",
        "--topic",
        &topic.name,
        "--brokers",
        &brokers(),
        "--with=stop_at_end: true",
        "--json",
    ]);
    assert_eq!(parse_rows(&said.succeeds().stdout)[0]["fields"], json!({"id": "int64", "name": "string"}));
    assert_eq!(scratch.run(&["run", "topology.yaml"]).succeeds().stdout.lines().count(), 3000);
}

#[test]
#[ignore = "fetches check-jsonschema"]
fn the_schema_admits_our_manifests_and_finds_a_misspelt_key() {
    let (scratch, project) = (Scratch::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let schema = scratch.write("schema.json", scratch.run(&["schema"]).succeeds().stdout);
    let packages = xtask::python::packages("check-jsonschema-0.33", &["check-jsonschema==0.33.*"]).unwrap();
    let check = |manifests: &[std::path::PathBuf]| {
        let mut python = Command::new("python3");
        python
            .env("PYTHONPATH", &packages)
            .args(["-m", "check_jsonschema", "--schemafile"])
            .arg(&schema)
            .args(manifests);
        Running::start(python).wait()
    };
    let folders = ["topologies", "topologies/nexmark", "tests/examples"]
        .map(|folder| project.join(folder).read_dir().unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let manifests = Vec::from_iter(files.filter(|file| file.extension().is_some_and(|it| it == "yaml")));
    let checked = check(&manifests);
    assert!(checked.code == 0 && manifests.len() > 10, "{checked:?}");
    let words = std::fs::read_to_string(project.join("topologies/word-count.yaml")).unwrap();
    for (right, wrong) in [("group_by", "group_bi"), ("format: lines", "format: linse")] {
        assert_eq!(check(&[scratch.write("wrong.yaml", words.replace(right, wrong))]).code, 1, "{wrong}");
    }
}

#[test]
fn bash_completes_a_command() {
    let scratch = Scratch::new();
    let script = scratch.write("completions", scratch.run(&["completions", "bash"]).succeeds().stdout);
    let mut bash = Command::new("bash");
    let ask = r#"source "$0"; COMP_WORDS=(orientstream reb); COMP_CWORD=1; _orientstream orientstream reb orientstream; echo "${COMPREPLY[@]}""#;
    bash.args(["-c", ask]).arg(script);
    assert_eq!(Running::start(bash).wait().succeeds().stdout, "rebalance\n");
}

#[test]
fn the_order_of_dates_and_the_currency_are_set_only_where_the_sample_shows_them() {
    let (fields, rows) = starter("a.csv", "day,paid\n3/1/2026,$5.25\n3/13/2026,\"$1,200.50\"\n");
    assert_eq!(fields, json!({"day": "date", "paid": "float64"}));
    assert_eq!(
        rows,
        [json!({"day": "2026-03-01", "paid": 5.25}), json!({"day": "2026-03-13", "paid": 1200.5})]
    );
    let (fields, _) = starter("a.csv", "day,paid\n3/1/2026,$5.25\n3/2/2026,€7.10\n");
    assert_eq!(fields, json!({"day": "string", "paid": "string"}));
}
