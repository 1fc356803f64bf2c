//! What a child says. Values stay JSON text until their types are known, so no number passes through a float.

use jiter::{Jiter, JiterError};

pub(super) const NOT_AN_OBJECT: &str = "it is not a JSON object. Print to standard error instead";
/// Storm's levels are trace, debug, info, warn and error, from 0.
const INFO: u64 = 2;

#[derive(Debug, PartialEq)]
pub enum Message {
    /// The answer to the handshake.
    Pid,
    Emit(Emit),
    /// `None` for an id that is no record's, such as a tick's.
    Ack(Option<u64>),
    Fail(Option<u64>),
    Sync,
    /// `None` for metrics, and below the level that is shown.
    Log(Option<String>),
    Error(String),
}

#[derive(Debug, PartialEq)]
pub struct Emit {
    pub tuple: Tuple,
    /// The JSON by which a spout wants it acked.
    pub id: Option<Vec<u8>>,
    pub anchors: Vec<Option<u64>>,
    pub awaits_task_ids: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tuple {
    /// `None` for the default stream.
    pub stream: Option<String>,
    /// A JSON list.
    pub values: Vec<u8>,
}

/// The members of a JSON object, each as text. Nulls are left out.
struct Members<'a>(Vec<(String, &'a [u8])>);

impl<'a> Members<'a> {
    fn of(object: &'a [u8]) -> Result<Self, String> {
        if !object.trim_ascii_start().starts_with(b"{") {
            return Err(NOT_AN_OBJECT.to_owned());
        }
        let read = || {
            let (mut json, mut members) = (Jiter::new(object).with_allow_inf_nan(), Vec::new());
            let mut next = json.next_object()?.map(str::to_owned);
            while let Some(key) = next {
                members.push((key, next_text(&mut json)?));
                next = json.next_key()?.map(str::to_owned);
            }
            members.retain(|(_, value)| *value != b"null");
            json.finish().map(|()| Self(members))
        };
        read().map_err(|error: JiterError| format!("{} at byte {}", error.error_type, error.index + 1))
    }

    fn get(&self, key: &str) -> Option<&'a [u8]> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    /// A string's text, and any other value as it was written.
    fn text(&self, key: &str) -> Option<String> {
        let json = self.get(key)?;
        Some(serde_json::from_slice(json).unwrap_or_else(|_| String::from_utf8_lossy(json).into_owned()))
    }

    fn tuple(&self) -> Result<Tuple, String> {
        let values = self.get("tuple").filter(|json| json.starts_with(b"["));
        let values = values.ok_or("its `tuple` is not a list")?.to_vec();
        Ok(Tuple { stream: self.text("stream").filter(|name| name != "default"), values })
    }
}

fn next_text<'a>(json: &mut Jiter<'a>) -> Result<&'a [u8], JiterError> {
    let peek = json.peek()?;
    let start = json.current_index();
    json.known_skip(peek)?;
    Ok(json.slice_to_current(start))
}

/// The items of a JSON list, each as text.
pub(super) fn items(list: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut json, mut items) = (Jiter::new(list).with_allow_inf_nan(), Vec::new());
    let mut next = json.next_array().ok()?;
    while next.is_some() {
        items.push(next_text(&mut json).ok()?);
        next = json.array_step().ok()?;
    }
    Some(items)
}

/// Libraries give an id back as the string that it was, or as a number.
fn number(json: &[u8]) -> Option<u64> {
    str::from_utf8(json).ok()?.trim_matches('"').parse().ok()
}

impl Message {
    /// The error says why `json` is no message.
    pub(super) fn parse(json: &[u8]) -> Result<Self, String> {
        let members = Members::of(json)?;
        let said = || members.text("msg").unwrap_or_default().trim_end().to_owned();
        Ok(match members.text("command").as_deref() {
            Some("emit") => {
                let anchors = members.get("anchors").map_or(Some(Vec::new()), items);
                Self::Emit(Emit {
                    tuple: members.tuple()?,
                    id: members.get("id").map(<[u8]>::to_vec),
                    anchors: anchors.ok_or("its `anchors` are not a list")?.into_iter().map(number).collect(),
                    awaits_task_ids: members.get("need_task_ids") != Some(b"false")
                        && members.get("task").is_none(),
                })
            }
            Some("ack") => Self::Ack(members.get("id").and_then(number)),
            Some("fail") => Self::Fail(members.get("id").and_then(number)),
            Some("sync") => Self::Sync,
            Some("log") => {
                Self::Log((members.get("level").and_then(number).unwrap_or(INFO) >= INFO).then(said))
            }
            Some("metrics") => Self::Log(None),
            Some("error") => Self::Error(said()),
            Some(_) => return Err("its `command` is unknown".to_owned()),
            None if members.get("pid").is_some() => Self::Pid,
            None => return Err("it has no `command`".to_owned()),
        })
    }
}

impl Tuple {
    /// As a spout's blocks and dead letters hold it.
    pub fn to_record(&self) -> Vec<u8> {
        let stream = serde_json::Value::from(self.stream.as_deref().unwrap_or("default"));
        [format!(r#"{{"stream":{stream},"tuple":"#).as_bytes(), &self.values, b"}"].concat()
    }

    pub fn from_record(record: &[u8]) -> Result<Self, String> {
        Members::of(record)?.tuple()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn emit(json: &str) -> Emit {
        let Ok(Message::Emit(emit)) = Message::parse(json.as_bytes()) else { panic!("{json} is no emit") };
        emit
    }

    #[test]
    fn an_emit_keeps_its_values_as_they_were_written() {
        let emit = emit(r#"{"tuple": [1.10, "a", NaN], "anchors": ["7", 8, "-1"], "command": "emit"}"#);
        assert_eq!(items(&emit.tuple.values).unwrap(), [&b"1.10"[..], b"\"a\"", b"NaN"]);
        assert_eq!(emit.anchors, [Some(7), Some(8), None]);
        assert_eq!(Tuple::from_record(&emit.tuple.to_record()), Ok(emit.tuple));
    }

    #[test]
    fn task_ids_are_awaited_unless_declined_or_the_emit_is_direct() {
        let awaits =
            |rest: &str| emit(&format!(r#"{{"command": "emit", "tuple": []{rest}}}"#)).awaits_task_ids;
        let rests = ["", r#", "task": null"#, r#", "need_task_ids": false"#, r#", "task": 3"#];
        assert_eq!(rests.map(awaits), [true, true, false, false]);
    }

    #[test]
    fn what_is_no_message_is_refused_with_its_cause() {
        let deep = format!(r#"{{"command": "emit", "tuple": {}}}"#, "[".repeat(100_000));
        for (json, cause) in [
            ("hello", "not a JSON object"),
            (r#"{"command": "sync"} x"#, "trailing characters"),
            (r#"{"command": "dance"}"#, "unknown"),
            (r#"{"command": "emit", "tuple": 1}"#, "not a list"),
            (&deep, "recursion limit"),
        ] {
            let why = Message::parse(json.as_bytes()).unwrap_err();
            assert!(why.contains(cause), "{why}");
        }
    }
}
