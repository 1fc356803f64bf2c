//! What to write in place of a function that is not here.

use datafusion_common::DataFusionError;
use datafusion_common::utils::datafusion_strsim::levenshtein;

/// The cause and the fix, if `error` is about such a function. DataFusion says so only in its text.
pub fn missing_function(error: &DataFusionError) -> Option<(String, String)> {
    let text = error.find_root().message();
    if let Some(name @ ("FLOOR" | "CEIL")) = text.strip_suffix(" with datetime is not supported") {
        let fix = "write date_trunc('hour', t), which rounds down";
        return Some((format!("{name}(… TO unit) is not supported"), fix.to_owned()));
    }
    let (name, nearest) = text.strip_prefix("Invalid function '")?.split_once("'.\nDid you mean '")?;
    let (name, nearest) = (name.to_lowercase(), nearest.split('\'').next()?);
    // DataFusion offers its nearest name however far off that is.
    let is_near = 3 * levenshtein(&name, nearest) <= name.len() + 1;
    let fix = instead_of(&name).unwrap_or_else(|| match is_near {
        true => format!("check its spelling. Did you mean `{nearest}`?"),
        false => "see docs/sql.md for the functions that there are".to_owned(),
    });
    Some((format!("there is no function `{name}`"), fix))
}

/// For Flink's functions.
fn instead_of(name: &str) -> Option<String> {
    let fix = match name {
        "year" | "quarter" | "month" | "week" | "hour" | "minute" | "second" => {
            return Some(format!("write EXTRACT({} FROM t)", name.to_uppercase()));
        }
        "if" => "write CASE WHEN condition THEN a ELSE b END",
        "mod" => "write a % b",
        "listagg" => "no aggregate joins text, so add the value to GROUP BY and get a row for each",
        "json_value" => "declare the nested fields in the spout's `fields`, and write parent.child",
        "timestampdiff" => "write CAST(later - earlier AS BIGINT) / 1000000 for seconds",
        "timestampadd" => "write t + INTERVAL '5' MINUTE",
        "regexp_extract" => {
            r"write regexp_replace(text, '^.*?(pattern).*$', '\1'), which leaves text with no match as it is"
        }
        _ => return None,
    };
    Some(fix.to_owned())
}
