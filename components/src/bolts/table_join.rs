use orientstream_spec::manifest::{Key, PathSetting, Placed};
use orientstream_spec::settings;

use super::join::{Matching, On};
use crate::formats::{Decoding, Dialect, InputFormat, load_table};
use crate::input_file::where_paths_start;
use crate::joins::{JoinKind, TableJoin};
use crate::plan::Site;
use crate::registry::ComponentType;
use crate::shape::{Shape, block_of_fields};
use crate::types::Fields;

settings! {
    /// Joins each record with the rows of a table that is read once, when the topology starts.
    pub struct TableJoinBolt {
        /// The table's file.
        path: PathSetting,
        /// As for the `file` spout.
        format: Placed<InputFormat>,
        /// The table's fields, and their types.
        fields: Option<Placed<Fields>>,
        /// Fields that both have, or a map from the record's fields to the table's. Null matches nothing.
        on: On,
        /// `left` also emits a record that has no match, with nulls.
        kind: JoinKind = "inner",
        /// A further SQL condition for a match, over the fields that the join emits.
        r#where: Option<Placed<String>>,
        /// Put before the name of each field of the table. Left out, only a name that the record has too is
        /// changed, to `table_name`.
        prefix: Option<String>,
    }
}

impl ComponentType for TableJoinBolt {
    fn shared_keys() -> Vec<Key> {
        Dialect::file_keys()
    }

    fn plan(self, site: &mut Site) -> Option<()> {
        let Some(path) = self.path.resolve(site.folder) else {
            return site.refuse(self.path.place, "cannot read its table from standard input", "name a file");
        };
        site.uses_file(Some(path.clone()), self.path.place, false);
        if !site.options.check_only && !path.is_file() {
            let fix = where_paths_start(site);
            site.refuse::<()>(
                self.path.place,
                &format!("cannot read {}: it is no file", path.display()),
                fix,
            );
        }
        let decoding = Decoding::read(site, &self.format, self.fields.as_ref(), None)?;
        let (inputs, table) = (site.inputs()?, Shape::new(decoding.fields.clone()));
        let route = site.stateless_route(&inputs.shape)?;
        let from: Vec<&str> =
            site.component.common.from.iter().flatten().map(|it| it.value.as_str()).collect();
        let sides = [(&*from.join("` or `"), &inputs.shape), ("table", &table)];
        let Matching { on, right_fields, condition } =
            self.on.matching(site, sides, [], self.prefix.as_deref(), self.r#where.as_ref())?;
        let join = TableJoin { kind: self.kind, table, on, table_fields: right_fields, condition };
        let stage = join.stage(&inputs, route, move || {
            let (_, columns, rows) = load_table(&path, &decoding)?.into_parts();
            Ok(block_of_fields(columns, rows))
        });
        let stage = site.or_refuse(site.component.id.place, stage)?;
        site.add(stage);
        Some(())
    }
}
