//! The sink's side of each commit. Whether a checkpoint's rows have been written is decided under a lock on its
//! progress, so a retry, a restart and a fenced process that wakes can each find out, and only one writes them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_runtime::{CheckpointId, Committer, Context, Failure, Keeping, Resumed};
use parking_lot::Mutex;
use sqlx::PgConnection;

use super::address::Address;
use super::progress::{PROGRESS, Progress};
use super::record::{Change, Header, Layout};
use super::session::{Session, Trouble};
use super::table::{REJECTS, Table};
use crate::sinks::held::Held;

const WARNING_PERIOD: Duration = Duration::from_secs(60);

pub struct Database {
    session: Session,
    table: Table,
    /// `None` where no checkpoints are kept.
    progress: Option<Progress>,
    /// As the next checkpoint will have it.
    header: Header,
    rejections: Rejections,
}

/// What resuming found.
#[derive(Default)]
struct Settled {
    committed: Option<CheckpointId>,
    reasons: Vec<String>,
    has_lost_rows: bool,
}

fn lost_rows(table: &str) -> String {
    format!(
        "table `{table}` may lack rows that were committed: it or its row in `{PROGRESS}` was removed, the database \
         was restored, or this is another database"
    )
}

fn refuse_loss(table: &str) -> Trouble {
    Failure::lasting(format!(
        "{}; pass `--drop-state` with the sink's id to go on without them",
        lost_rows(table)
    ))
    .into()
}

impl Database {
    /// Finishes the commit of the checkpoint that is resumed, whatever the guarantee is now.
    pub fn open(address: Address, layout: Layout, context: &Context) -> Result<Self, Failure> {
        let (mut session, keeping) = (Session::new(address, context)?, context.keeping.as_ref());
        let lineage = keeping.map_or("", |keeping| &keeping.lineage);
        let writer = format!("{}/{lineage}/{}", context.topology, context.operator);
        let (mut header, resumed) =
            (Header { writer, after: None, layout }, keeping.and_then(Keeping::take_resumed));
        let purpose = format!("open table `{}`", header.layout.table);
        let mut open = |resumed: Option<&Resumed>| {
            session.transact(&purpose, async |connection| {
                let table = Table::open(connection, &header.layout).await?;
                let Some(keeping) = keeping else { return Ok((table, None, Settled::default())) };
                let progress = Progress::open(connection, &table.schema, &header.writer).await?;
                let settled = settle(connection, (&table, &progress), &header.writer, resumed).await?;
                if settled.has_lost_rows && !keeping.may_drop {
                    return Err(refuse_loss(&header.layout.table));
                }
                Ok((table, Some(progress), settled))
            })
        };
        let (table, progress, settled) = match open(resumed.as_ref()) {
            // Rows that can never be written would otherwise fail every start.
            Err(failure) if failure.is_lasting() && keeping.is_some_and(|keeping| keeping.may_drop) => {
                open(None).inspect(|_| context.warn(&format!("its last commit is dropped: {failure}")))?
            }
            opened => opened?,
        };
        if settled.has_lost_rows {
            context.warn(&format!("{}; `--drop-state` says to go on", lost_rows(&header.layout.table)));
        }
        header.after = settled.committed;
        // A committer lies in `keeping`, and must not keep itself alive.
        let mut rejections =
            Rejections { context: Context { keeping: None, ..context.clone() }, untold: None, told_at: None };
        rejections.note(settled.reasons);
        Ok(Self { session, table, progress, header, rejections })
    }

    /// With an `id`, the changes are that checkpoint's, and are written only once.
    pub fn write(&mut self, changes: &[u8], id: Option<CheckpointId>) -> Result<(), Failure> {
        let (Self { session, table, progress, header, .. }, changes) =
            (&mut *self, Change::read_all(changes)?);
        let purpose = format!("take rows for table `{}`", header.layout.table);
        let reasons = session.transact(&purpose, async |connection| {
            if let Some((progress, id)) = progress.as_ref().zip(id) {
                match progress.lock(connection, &header.writer).await? {
                    last if last == Some(id) => return Ok(Vec::new()),
                    last if last > Some(id) => {
                        let why = "another process has taken over, or the state folder is an older copy";
                        return Err(Failure::new(format!(
                            "`{PROGRESS}` has a later checkpoint than ours: {why}"
                        ))
                        .into());
                    }
                    last if last < header.after => return Err(refuse_loss(&header.layout.table)),
                    _ => progress.note(connection, &header.writer, id).await?,
                }
            }
            Ok(table.write(connection, &changes).await?)
        })?;
        self.header.after = id.or(self.header.after);
        self.rejections.note(reasons);
        Ok(())
    }
}

async fn settle(
    connection: &mut PgConnection,
    (table, progress): (&Table, &Progress),
    writer: &str,
    resumed: Option<&Resumed>,
) -> Result<Settled, Trouble> {
    let mut settled = Settled { committed: progress.lock(connection, writer).await?, ..Settled::default() };
    let Some(resumed) = resumed else { return Ok(settled) };
    let (stored, pending) = Header::read(&resumed.prepared)?;
    // A copy from a savepoint has another name. Progress of its own can only have followed an earlier settling.
    let is_own = stored.writer == writer;
    if !is_own && (pending.is_empty() || settled.committed.is_some()) {
        return Ok(settled);
    }
    let last = if is_own { settled.committed } else { progress.lock(connection, &stored.writer).await? };
    settled.has_lost_rows = last < stored.after || table.is_new && last.is_some();
    if last <= stored.after && !pending.is_empty() {
        let table = Table::open(connection, &stored.layout).await?;
        settled.reasons = table.write(connection, &Change::read_all(pending)?).await?;
        progress.note(connection, writer, resumed.id).await?;
        settled.committed = Some(resumed.id);
    }
    Ok(settled)
}

/// Tells of refused rows at once, and then once a minute and at the end.
struct Rejections {
    context: Context,
    /// How many, and the reason for the first.
    untold: Option<(usize, String)>,
    told_at: Option<Instant>,
}

impl Rejections {
    fn note(&mut self, reasons: Vec<String>) {
        if let Some(first) = reasons.first() {
            self.untold.get_or_insert_with(|| (0, first.chars().take(300).collect())).0 += reasons.len();
        }
        if self.told_at.is_none_or(|then| then.elapsed() >= WARNING_PERIOD) {
            self.tell();
        }
    }

    fn tell(&mut self) {
        if let Some((count, first)) = self.untold.take() {
            self.told_at = Some(Instant::now());
            self.context.warn(&format!(
                "rows that the table refused, and that are kept in `{REJECTS}`: {count}. The first: {first}"
            ));
        }
    }
}

impl Drop for Rejections {
    fn drop(&mut self) {
        self.tell();
    }
}

pub struct TableCommitter {
    pub database: Arc<Mutex<Database>>,
    pub held: Arc<Held>,
}

impl Committer for TableCommitter {
    fn prepare(&mut self) -> Result<Vec<u8>, Failure> {
        let mut record = self.database.lock().header.to_bytes();
        self.held.copy_sealed(&mut record);
        Ok(record)
    }

    fn commit(&mut self, id: CheckpointId, prepared: &[u8]) -> Result<(), Failure> {
        let (_, pending) = Header::read(prepared)?;
        if !pending.is_empty() {
            self.database.lock().write(pending, Some(id))?;
            self.held.release(pending.len());
        }
        Ok(())
    }
}
