//! Operator ids. An id is made from what the operator does and the stream that it starts from, so it
//! outlives edits to the rest of the query, and with it what is known of the operator.

use std::ops::Range;

use orientstream_runtime::hash_key;

use super::Planner;
use super::relation::{Relation, columns_of};
use crate::plan::{Inputs, Site, Stream};
use crate::sql::refusal::{Planned, refuse};

/// A join has the keys of both its inputs, so joins of a WITH query with itself double them at every step.
const MAX_KEY_FIELDS: usize = 256;

/// The stages that do one step of a query.
pub struct Operator {
    stages: Range<usize>,
    kind: &'static str,
    does: String,
    identity: u64,
    lineage: u64,
    table: String,
    late: Vec<Stream>,
}

impl Planner<'_, '_> {
    /// Runs `add`, which adds the stages of one operator over `inputs`. The result has a column for each
    /// field that they emit.
    pub(super) fn operator<S: Into<Inputs>>(
        &mut self,
        kind: &'static str,
        does: String,
        inputs: &[&Relation],
        add: impl FnOnce(&mut Site) -> Planned<S>,
    ) -> Planned<Relation> {
        let first = self.site.stage_count();
        let output: Inputs = add(self.site)?.into();
        if output.shape.key.as_ref().is_some_and(|key| key.len() > MAX_KEY_FIELDS) {
            let message = format!("has an updating table whose key has more than {MAX_KEY_FIELDS} fields");
            return refuse(None, message, "group by fewer fields, or join fewer updating tables");
        }
        let tables: Vec<&str> = inputs.iter().map(|input| input.table.as_str()).collect();
        let identity = hash_key(format!("{kind} {} {}", tables.join(" "), does.to_lowercase()).as_bytes());
        let ancestors = inputs.iter().map(|input| input.lineage).chain([identity]);
        let lineage = hash_key(&ancestors.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
        let (stages, late) = (first..self.site.stage_count(), self.site.withdraw("late"));
        let Relation { table, window_size, .. } = inputs[0].clone();
        self.operators.push(Operator { stages, kind, does, identity, lineage, table: table.clone(), late });
        Ok(Relation {
            columns: columns_of(&output),
            inputs: output,
            table,
            lineage,
            unplaced: None,
            window_size,
        })
    }

    /// Records are late where they first meet a window or a bound in time. Those of one table go to
    /// `late_TABLE`, and those of the first table also to `late`.
    pub(super) fn publish_late_records(&mut self) {
        let mut tables: Vec<(&str, Vec<Stream>)> = Vec::new();
        for Operator { table, late, .. } in self.operators.iter().filter(|it| !it.late.is_empty()) {
            match tables.iter_mut().find(|(other, _)| other == table) {
                Some((_, streams)) if streams[0].shape == late[0].shape => streams.extend_from_slice(late),
                Some(_) => {}
                None => tables.push((table, late.clone())),
            }
        }
        if let Some((_, streams)) = tables.first() {
            self.site.publish_all("late", streams.clone());
        }
        for (table, streams) in tables {
            self.site.publish_all(&format!("late_{}", table.replace('.', "_")), streams);
        }
    }

    /// Operators that do the same are told apart by all that comes before them, and never by their order.
    pub(super) fn name_operators(&mut self) {
        for operator in &self.operators {
            let alike = self.operators.iter().filter(|other| other.identity == operator.identity).count();
            let hash = if alike == 1 { operator.identity } else { operator.lineage };
            let label = format!("{}-{:06x}", operator.kind, hash >> 40);
            self.site.label(operator.stages.clone(), &label, &operator.does);
        }
    }
}
