//! The PostgreSQL sink. Rows wait in the checkpoint, and are then written in one transaction with its id.

mod address;
mod columns;
mod database;
mod progress;
mod record;
mod session;
mod table;
mod writer;

use std::sync::Arc;

use arrow::datatypes::DataType;
use orientstream_runtime::{Route, Traits, Visible};
use orientstream_spec::manifest::Placed;
use orientstream_spec::settings;
use parking_lot::Mutex;

use self::address::Address;
use self::database::{Database, TableCommitter};
use self::record::Layout;
use self::writer::Writer;
use super::held::Held;
use crate::plan::{Delivery, Scaling, Site, Stage};
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::tls::{Tls, TlsSetting};
use crate::types::check_distinct;

/// PostgreSQL cuts longer names short.
const MOST_NAME_BYTES: usize = 63;

settings! {
    /// Writes records to a PostgreSQL table, in which a key's row replaces the one before. It has one executor.
    pub struct PostgresSink {
        /// Such as `postgres://user@host:5432/database`. It may have a password, and `?sslmode=`.
        url: Placed<String>,
        /// The password, for one that would have to be escaped in `url`.
        password: Option<String>,
        /// Encrypts the connection and checks the server's certificate. `ca` is trusted beside the system's
        /// authorities, and `certificate` and `key` identify the client.
        tls: Option<TlsSetting>,
        /// The table, as SQL would name it. It is created if it is missing.
        table: Placed<String>,
        /// The fields that identify a row. An updating stream has its own, and with none every record is a new row.
        key: Option<Placed<Vec<Placed<String>>>>,
    }
}

impl ComponentType for PostgresSink {
    fn plan(self, site: &mut Site) -> Option<()> {
        let address = Tls::plan_with_plain_key(self.tls, site).and_then(|tls| {
            Address::parse(&self.url.value, self.password, tls)
                .map_or_else(|(message, fix)| site.refuse(self.url.place, &message, fix), Some)
        });
        if self.table.value.trim().is_empty() || self.table.value.contains('\0') {
            site.refuse::<()>(
                self.table.place,
                "has a `table` that SQL cannot name",
                "write `name` or `schema.name`",
            );
        }
        if let Some(written) =
            site.component.common.parallelism.as_ref().filter(|it| it.value.bounds(1).min > 1)
        {
            site.refuse::<()>(
                written.place,
                "writes in one transaction, so it has one executor",
                "remove its `parallelism`",
            );
        }
        let inputs = site.inputs()?;
        site.stateless_route(&inputs.shape)?;
        if let Some(name) =
            inputs.shape.names().find(|it| it.is_empty() || it.len() > MOST_NAME_BYTES || it.contains('\0'))
        {
            let fix = "rename it to at most 63 bytes with a `select` bolt";
            return site.refuse(self.table.place, &format!("cannot have a column `{name}`"), fix);
        }
        let (mut shape, address) = (inputs.shape.clone(), address?);
        shape.key = plan_key(self.key, &shape, site)?;
        let layout = Layout {
            table: self.table.value,
            fields: shape.fields().map(|(name, kind)| (name, sql_type(&kind))).collect(),
            key: shape.key.iter().flatten().map(|column| shape.name(*column).to_owned()).collect(),
            has_deletes: inputs.shape.key.is_some(),
        };
        let holds = site.delivery(&inputs, None) == Delivery::ExactlyOnce;
        let (facets, reads) = (vec![("table", layout.table.clone())], shape.columns());
        let stage = Stage::cloning("postgres", move |opening| {
            let database = Arc::new(Mutex::new(Database::open(address, layout, opening.context)?));
            let held = Arc::new(Held::default());
            if let Some(keeping) = &opening.context.keeping {
                keeping.commit_with(TableCommitter { database: database.clone(), held: held.clone() });
            }
            Ok(Writer::new(shape, database, holds.then_some(held), opening.dead_letters.clone()))
        });
        let visible = if holds { Visible::AfterCommit } else { Visible::AtOnce };
        let stage = stage.fed(&inputs.streams, Route::Global, reads).keeps(|_| facets).can_fail(true);
        site.add(
            stage
                .with_traits(Traits { ordered: true, waits: true, visible, ..Traits::default() })
                .scaled(Scaling::Single),
        );
        Some(())
    }
}

/// The inner `None` is for a table without a key.
fn plan_key(
    written: Option<Placed<Vec<Placed<String>>>>,
    shape: &Shape,
    site: &mut Site,
) -> Option<Option<Vec<usize>>> {
    let place = written.as_ref().map_or(site.component.id.place, |written| written.place);
    let names = written.map(|it| it.value).unwrap_or_default();
    let key =
        site.key_columns(shape, &names, "is keyed by").filter(|_| check_distinct(&names, site.problems))?;
    match shape.key.as_deref() {
        Some([]) if key.is_empty() => {
            let fix = "add a constant field with a `select` bolt, and name it as `key`";
            site.refuse(place, "reads a single row that is updated, and needs a key to find it by", fix)
        }
        None | Some([]) => Some(Some(key).filter(|key| !key.is_empty())),
        Some(own)
            if key.is_empty()
                || own.iter().all(|it| key.contains(it)) && key.iter().all(|it| own.contains(it)) =>
        {
            Some(Some(own.to_vec()))
        }
        Some(_) => site.refuse(place, "reads an updating stream, which has another key", "remove `key`"),
    }
}

fn sql_type(kind: &DataType) -> String {
    match kind {
        DataType::Decimal128(precision, scale) => return format!("numeric({precision}, {scale})"),
        DataType::Boolean => "boolean",
        DataType::Int32 => "integer",
        DataType::Int64 => "bigint",
        DataType::Float64 => "double precision",
        DataType::Date32 => "date",
        DataType::Timestamp(..) => "timestamptz",
        DataType::BinaryView => "bytea",
        DataType::List(_) | DataType::Struct(_) => "jsonb",
        _ => "text",
    }
    .to_owned()
}
