use orientstream_spec::manifest::{Period, Placed};
use orientstream_spec::{choice_setting, settings};

use crate::plan::Site;
use crate::ranking::{Keep, deduplicate_stage};
use crate::registry::ComponentType;

settings! {
    /// Keeps one record for each key.
    pub struct Deduplicate {
        /// The fields of the key. Left out, it is all of them.
        by: Option<Vec<Placed<String>>>,
        /// `first` passes a key's first record and drops the rest. `last` makes an updating result, in
        /// which each record replaces the one before.
        keep: Keep = "first",
        /// Forgets a key this long after the record that it keeps arrived, by the clock. Under `keep: last`
        /// the key's row is then deleted.
        ttl: Option<Period>,
    }
}

choice_setting!(Keep { "first" => Keep::First, "last" => Keep::Last });

impl ComponentType for Deduplicate {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        site.require_append_only(&inputs.shape)?;
        site.refuse_grouping("key")?;
        let all = inputs
            .shape
            .names()
            .map(|name| Placed { value: name.to_owned(), place: site.component.id.place });
        let names = self.by.unwrap_or_else(|| all.collect());
        let key = site.key_columns(&inputs.shape, &names, "deduplicates by")?;
        site.add(deduplicate_stage(&inputs, key, self.keep, self.ttl.map(|ttl| ttl.0)));
        Some(())
    }
}
