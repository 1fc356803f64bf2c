//! A bolt's `grouping`. Flux has one for each stream, and a manifest one for all of a bolt's inputs.

use super::file::{Grouping, GroupingKind, Stream};
use super::text::Yaml;

pub fn write(yaml: &mut Yaml, title: &str, inputs: &[&Stream]) {
    let Some(first) = inputs.first() else { return };
    let Grouping { kind, fields, custom_class } = &first.grouping;
    let grouping = match kind {
        _ if inputs.iter().any(|other| other.grouping != first.grouping) => {
            let each = inputs.iter().map(|it| format!("{} from `{}`", describe(&it.grouping), it.from.value));
            Err(format!("its inputs must share one grouping, and had {}", Vec::from_iter(each).join(", ")))
        }
        GroupingKind::Shuffle | GroupingKind::All | GroupingKind::Global => Ok(describe(&first.grouping)),
        GroupingKind::Fields => Ok(format!("{{fields: {}}}", yaml.list(fields))),
        GroupingKind::Direct => {
            Err("for a direct grouping, emit the executor's number as a field and write `{direct: field}`"
                .to_owned())
        }
        GroupingKind::Custom => Err(format!(
            "its grouping is the Java class `{}`; try `{{partial_key: [field]}}` or `{{direct: field}}`",
            custom_class.as_deref().unwrap_or("that `customClass` names")
        )),
    };
    let grouping = grouping.unwrap_or_else(|what| {
        yaml.mark(2, title, &what);
        "REPLACE".to_owned()
    });
    yaml.line(2, &format!("grouping: {grouping}"));
}

fn describe(grouping: &Grouping) -> String {
    match grouping.kind {
        GroupingKind::Shuffle => "shuffle",
        GroupingKind::Fields => return format!("fields({})", grouping.fields.join(", ")),
        GroupingKind::All => "all",
        GroupingKind::Global => "global",
        GroupingKind::Direct => "direct",
        GroupingKind::Custom => "custom",
    }
    .to_owned()
}
