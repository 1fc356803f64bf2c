//! `import-flux`.

use orientstream_spec::manifest::{Manifest, Node, Outside, Problems, Value};
use serde_json::json;

use crate::support::{Finished, Scratch};

const WORD_COUNT: &str = include_str!("../fixtures/flux/word-count.yaml");
const SHELL_SPOUT: &str = "className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout";
const SHELL_BOLT: &str = "className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt";

/// Writes `m.yaml`.
fn import(scratch: &Scratch, flux: &str) -> Finished {
    scratch.write("flux.yaml", flux);
    scratch.run(&["import-flux", "flux.yaml", "--out", "m.yaml"])
}

/// Each component's keys as a run would read them, with every scalar as text.
fn components(scratch: &Scratch, set: &[(&str, &str)]) -> serde_json::Value {
    fn as_json(node: &Node) -> serde_json::Value {
        match &node.value {
            Value::List(items) => items.iter().map(as_json).collect(),
            Value::Map(entries) => entries.iter().map(|it| (&it.key, as_json(&it.node))).collect(),
            _ => json!(node.as_str()),
        }
    }
    let set: Vec<_> = set.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let outside = Outside { set: &set, env: &|name| Some(format!("value of {name}")) };
    let manifest =
        Manifest::read(scratch.read("m.yaml").as_bytes(), &outside, &mut Problems::default()).unwrap();
    manifest.components.iter().map(|it| (it.title(), as_json(&it.node))).collect()
}

#[test]
fn the_dag_groupings_hints_and_shell_components_are_kept_and_java_classes_marked() {
    let scratch = Scratch::new();
    let run = import(&scratch, WORD_COUNT).succeeds();
    let expected = json!({
        "spout `sentences`": {"type": "java:org.apache.storm.kafka.spout.KafkaSpout", "parallelism": {"start": "2"}},
        "bolt `split`": {
            "type": "shell", "from": "sentences", "grouping": "shuffle", "parallelism": {"start": "4"},
            "command": ["python3", "split.py"], "fields": {"word": "string"},
            "streams": {"short": {"word": "string", "length": "string"}}, "tick": "5s", "timeout": "45s",
            "config": {
                "topology.workers": "2", "topology.message.timeout.secs": "45", "words.shortest": "2",
                "topology.tick.tuple.freq.secs": "5",
            },
        },
        "bolt `count-words`": {
            "type": "java:com.example.WordCounter", "from": ["split", "split.short"],
            "grouping": {"fields": ["word"]}, "parallelism": {"start": "3"},
        },
        "sink `print`": {
            "type": "java:org.apache.storm.flux.wrappers.bolts.LogInfoBolt", "from": "count-words", "grouping": "global",
        },
    });
    assert_eq!(components(&scratch, &[]), expected);
    assert_eq!((run.stderr.lines().count(), scratch.read("m.yaml").matches("# REPLACE").count()), (3, 3));
    run.says("spout `sentences`: the Java class `org.apache.storm.kafka.spout.KafkaSpout`")
        .says("try a `kafka` spout");
    scratch.run(&["validate", "m.yaml"]).exits_with(2).says("unknown type `java:com.example.WordCounter`");

    assert_eq!(scratch.run(&["import-flux", "flux.yaml"]).succeeds().stdout, scratch.read("m.yaml"));
    scratch.write("m.yaml", "edited");
    import(&scratch, WORD_COUNT).exits_with(2).says("cannot write a new file m.yaml");
    assert_eq!(scratch.read("m.yaml"), "edited");
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_topology_of_shell_components_runs_as_it_is_imported() {
    let scratch = Scratch::new();
    let spout = "import sys, pystorm\nclass S(pystorm.Spout):\n    def next_tuple(self):\n        \
                 self.emit(['to be']); self.emit(['or not']); sys.exit(0)\nS().run()";
    let bolt = "import pystorm\nclass B(pystorm.Bolt):\n    def process(self, tup):\n        \
                open(f'seen-{self.task_id}', 'a').write(tup.values.line * self.storm_conf['times'])\nB().run()";
    scratch.write("spout.py", spout);
    scratch.write("bolt.py", bolt);
    let flux = format!(
        "name: shells\nconfig: {{times: 2}}\n\
         spouts: [{{id: lines, {SHELL_SPOUT}, constructorArgs: [[python3, spout.py], [line]]}}]\n\
         bolts: [{{id: save, {SHELL_BOLT}, constructorArgs: [[python3, bolt.py]], parallelism: 2}}]\n\
         streams: [{{from: lines, to: save, grouping: {{type: ALL}}}}]"
    );
    assert_eq!(import(&scratch, &flux).succeeds().stderr, "");
    scratch.run_with_python(&["run", "m.yaml"]).succeeds();
    assert_eq!(["seen-1", "seen-2"].map(|name| scratch.read(name)), ["to beto beor notor not"; 2]);
}

#[test]
fn text_stays_text_and_placeholders_become_parameters() {
    let scratch = Scratch::new();
    let literal =
        ["a\nsinks: {x: 1}", "\"] # \\", "null", "~", "${env:HOME}", "${open", "$${ }", "\u{2028}\u{7}é", ""];
    let command = [&literal[..], &["--host=${db.host}:${ENV-PORT}", "$${db.host}"]].concat();
    let flux = json!({
        "name": "x\nversion: 2",
        "spouts": [
            {"id": "a.b\n#", "className": "FluxShellSpout", "constructorArgs": [command, ["x: y", "<<"]]},
            {"id": "a-b--", "className": "Evil\n    type: shell"},
        ],
    });
    import(&scratch, &flux.to_string()).succeeds();
    let found = components(&scratch, &[("db.host", "pg")]);
    let command = [&literal[..], &["--host=pg:value of PORT", "$pg"]].concat();
    let fields = json!({"x: y": "string", "<<": "string"});
    assert_eq!(found["spout `a-b---2`"], json!({"type": "shell", "command": command, "fields": fields}));
    assert_eq!(found["spout `a-b--`"], json!({"type": "java:Evil\n    type: shell"}));
    assert_eq!(found.as_object().unwrap().len(), 4);
}

#[test]
fn groupings_and_cycles_that_have_no_counterpart_are_marked_and_do_not_validate() {
    let stream = |from, kind| format!("{{from: {from}, to: b, grouping: {{type: {kind}}}}}");
    for (streams, mark) in [
        (stream("s", "DIRECT"), "for a direct grouping"),
        (stream("s", "CUSTOM, customClass: {className: x.Mine}"), "the Java class `x.Mine`"),
        (
            stream("s", "SHUFFLE") + ", " + &stream("t", "FIELDS, args: [v]"),
            "shuffle from `s`, fields(v) from `t`",
        ),
        (stream("s", "NONE") + ", " + &stream("b", "NONE"), "part of a cycle"),
    ] {
        let (scratch, arguments) = (Scratch::new(), "constructorArgs: [[x], [v]]");
        let flux = format!(
            "spouts: [{{id: s, {SHELL_SPOUT}, {arguments}}}, {{id: t, {SHELL_SPOUT}, {arguments}}}]\n\
             bolts: [{{id: b, {SHELL_BOLT}, {arguments}}}]\nstreams: [{streams}]"
        );
        import(&scratch, &flux).succeeds().says("to replace: bolt `b`").says(mark);
        scratch.run(&["validate", "m.yaml"]).exits_with(2);
    }
}

#[test]
fn includes_are_merged_and_override_only_if_they_say_so() {
    let scratch = Scratch::new();
    scratch.write("weak.yaml", "spouts: [{id: s, className: Weak}]\nbolts: [{id: b, className: Weak}]");
    let strong = "bolts: [{id: b, className: Strong}]\nstreams: [{from: s, to: b, grouping: {type: GLOBAL}}]";
    scratch.write("strong.yaml", strong);
    let includes = "includes: [{file: weak.yaml}, {file: /strong.yaml, resource: true, override: true}]";
    import(&scratch, &format!("{includes}\nspouts: [{{id: s, className: Own}}]")).succeeds();
    let sink = json!({"type": "java:Strong", "from": "s", "grouping": "global"});
    assert_eq!(components(&scratch, &[]), json!({"spout `s`": {"type": "java:Own"}, "sink `b`": sink}));
}

#[test]
fn a_bad_file_is_refused_with_its_place_and_nothing_is_written() {
    let many = Vec::from_iter((0..300).map(|id| json!({"id": id, "className": "S"})));
    for (flux, problem) in [
        (WORD_COUNT.replace("to: \"print\"", "to: \"pritn\""), "flux.yaml:55:9: a stream goes to `pritn`"),
        (WORD_COUNT.replace("GLOBAL", "GLOBE"), "flux.yaml:57:13: `type` cannot be `GLOBE`"),
        (WORD_COUNT.replace("parallelism: 3", "paralelism: 3"), "Did you mean `parallelism`?"),
        (WORD_COUNT.replace("parallelism: 3", "parallelism: 0"), "`parallelism` cannot be `0`"),
        (WORD_COUNT.replace("id: \"print\"", "id: \"split\""), "the id `split` is given twice"),
        ("name: x\ntopologySource: {className: x.Y}".to_owned(), "built by a Java class"),
        ("includes: [{file: absent.yaml}]".to_owned(), "cannot find the included file `absent.yaml`"),
        ("name: x".to_owned(), "it defines no spout"),
        ("\n".to_owned(), "it is empty"),
        (json!({"spouts": many}).to_string(), "more than 256 spouts and bolts"),
        (format!("config: {}", "[".repeat(100)), "nested more than 32 deep"),
        (format!("name: {}", "x".repeat(2 << 20)), "larger than 1MiB"),
    ] {
        let scratch = Scratch::new();
        import(&scratch, &flux).exits_with(2).says(problem);
        assert!(!scratch.path("m.yaml").exists());
    }
}

#[test]
fn a_name_that_is_a_placeholder_gives_way_to_that_of_the_file() {
    let scratch = Scratch::new();
    import(&scratch, "name: ${topology.name}\nspouts: [{id: s, className: Own}]").succeeds();
    assert!(scratch.read("m.yaml").contains("\nname: flux\n"));
}

#[test]
fn running_a_flux_file_points_to_the_import() {
    let scratch = Scratch::new();
    scratch.write("flux.yaml", WORD_COUNT);
    scratch.run(&["run", "flux.yaml"]).exits_with(2).says("`import-flux` makes a manifest of it");
}
