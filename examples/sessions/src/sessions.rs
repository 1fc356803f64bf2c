//! Sums up each user's clicks until they pause.

use std::time::{Duration, SystemTime};

use orientstream::{KeyedBolt, Result, Setup, State, record};
use serde::{Deserialize, Serialize};

record! {
    pub struct User { pub user: String }
    pub struct Click { pub user: String, pub at: SystemTime }
    pub struct Session { pub user: String, pub clicks: i64, pub ended: SystemTime }
}

#[derive(Serialize, Deserialize)]
pub struct Open {
    clicks: i64,
    last: SystemTime,
}

pub struct Sessions {
    gap: Duration,
}

impl KeyedBolt for Sessions {
    type Key = User;
    type In = Click;
    type Out = Session;
    type State = Open;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { gap: setup.get("gap")? })
    }

    fn process(&self, click: Click, state: &mut State<Open>, out: &mut Vec<Session>) -> Result {
        // The watermark trails the records, so the timer may not have ended the last session yet.
        if state.get().is_some_and(|open| open.last + self.gap <= click.at) {
            self.timer(User { user: click.user }, state, out)?;
        }
        let Open { clicks, last } = state.take().unwrap_or(Open { clicks: 0, last: click.at });
        let last = last.max(click.at);
        state.set(Open { clicks: clicks + 1, last });
        state.wake_at_event_time(last + self.gap);
        Ok(())
    }

    fn timer(&self, User { user }: User, state: &mut State<Open>, out: &mut Vec<Session>) -> Result {
        out.extend(state.take().map(|open| Session { user, clicks: open.clicks, ended: open.last }));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use orientstream::Harness;

    use super::*;

    fn minute(number: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(60 * number)
    }

    #[test]
    fn sessions_survive_checkpoints_and_rescaling() -> Result {
        let click = |user: u64, at| Click { user: format!("user-{user}"), at: minute(at) };
        let sessions = Harness::keyed_bolt::<Sessions>("gap: 30m")?.check(|harness| {
            harness.send((0..60).map(|number| click(number % 20, number / 20)));
            harness.advance_watermark(minute(31));
            assert_eq!(harness.take(), []);
            harness.advance_watermark(minute(32));
            assert_eq!(harness.take().iter().map(|session| session.clicks).collect::<Vec<_>>(), [3; 20]);
            harness.send([click(7, 40)]);
        })?;
        assert_eq!(sessions, [Session { user: "user-7".into(), clicks: 1, ended: minute(40) }]);
        Ok(())
    }
}
