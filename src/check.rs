//! `validate` and `explain`, which touch none of a topology's inputs or outputs.

use orientstream_components::{Loaded, Options, Rejected, load};
use orientstream_spec::manifest::Problem;
use serde_json::json;

use crate::cli::ManifestArguments;
use crate::exit::Exit;
use crate::log::{to_stderr, to_stdout};

fn check(arguments: &ManifestArguments) -> Result<Loaded, Rejected> {
    load(&arguments.manifest, &Options { set: arguments.set.clone(), check_only: true, ..Options::default() })
}

pub fn validate(arguments: &ManifestArguments, json: bool) -> Result<(), Exit> {
    let (checked, file) = (check(arguments), arguments.manifest.display().to_string());
    let warnings = checked.as_ref().map_or(&[][..], |loaded| &loaded.explanation.warnings);
    if json {
        let problems = checked.as_ref().err().map_or(&[][..], |rejected| &rejected.problems);
        to_stdout(
            &json!({"file": file, "valid": checked.is_ok(), "problems": problems, "warnings": warnings})
                .to_string(),
        );
    } else if checked.is_ok() {
        for Problem { place, message, fix } in warnings {
            to_stderr(&format!("{file}:{}:{}: warning: {message}\n  {fix}", place.line, place.column));
        }
        to_stdout(&format!("{file} is valid"));
    }
    checked.map(drop).map_err(Exit::Manifest)
}

pub fn explain(arguments: &ManifestArguments, json: bool) -> Result<(), Exit> {
    let explanation = check(arguments).map_err(Exit::Manifest)?.explanation;
    to_stdout(if json { format!("{:#}", json!(explanation)) } else { explanation.to_string() }.trim_end());
    Ok(())
}
