//! State folders in odd places.

use super::{KEYS, counting};

#[test]
fn a_part_of_a_state_folder_does_not_pass_for_an_empty_one() {
    let scratch = counting(&[]);
    scratch.add_keys(10);
    scratch.resume(&[]).succeeds();
    scratch.run(&["savepoint", "take", "a", "--state-dir", "state"]).succeeds();
    for part in ["state/checkpoints", "state/savepoints/a"] {
        let run = scratch.run(&["run", "m.yaml", "--overwrite", "--state-dir", part]);
        run.exits_with(2).says("the state folder itself");
        assert!(!scratch.path(part).join("lock").exists());
    }
}

#[test]
fn a_file_in_the_way_is_named() {
    for (file, state) in [("a", "a"), ("a", "a/b"), ("a/checkpoints", "a"), ("a/owners", "a")] {
        let scratch = counting(&[]);
        scratch.write(file, "");
        let run = scratch.run(&["run", "m.yaml", "--state-dir", state]);
        run.exits_with(2).says(&format!("{file} is a file, where a folder must be"));
    }
}

#[test]
fn a_glob_does_not_read_the_checkpoints_that_it_matches() {
    let scratch = counting(&[("path: in.txt", "path: '*/*/*'")]);
    scratch.add_keys(KEYS);
    scratch.write("logs/today/a", scratch.read("in.txt"));
    for _ in 0..2 {
        scratch.resume(&[]).succeeds();
    }
    scratch.assert_counted_once();
}

#[test]
fn a_damaged_database_does_not_keep_the_checkpoints_from_being_resumed() {
    let scratch = counting(&[]);
    scratch.add_keys(10);
    scratch.resume(&[]).succeeds();
    scratch.write("state/sidecar.db", "no database ".repeat(100));
    for log in ["state/sidecar.db-wal", "state/sidecar.db-shm"] {
        let _ = std::fs::remove_file(scratch.path(log));
    }
    scratch.add_keys(10);
    scratch.resume(&[]).succeeds().says("cannot open state/sidecar.db").says("resumed from");
    scratch.assert_counted_once();
}
