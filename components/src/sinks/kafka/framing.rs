//! Avro values, each after the id that the registry has given to the sink's schema.

use orientstream_runtime::{Context, Failure};

use super::outlet::Outlet;
use crate::formats::{AvroWriter, Registry, RegistryAccess};

pub struct AvroPlan {
    pub writer: AvroWriter,
    pub registry: RegistryAccess,
    pub subject: Option<String>,
}

pub struct Framing {
    pub writer: AvroWriter,
    registry: Registry,
    subject: Option<String>,
}

impl Framing {
    pub fn open(
        AvroPlan { writer, registry, subject }: AvroPlan,
        context: &Context,
    ) -> Result<Self, Failure> {
        Ok(Self { writer, registry: Registry::open(&registry, context)?, subject })
    }

    /// Registers the schema when it is first needed for a topic.
    pub fn schema_id(&self, outlet: &Outlet) -> Result<u32, Failure> {
        if let Some(id) = outlet.schema_id.get() {
            return Ok(*id);
        }
        let subject = self.subject.clone().unwrap_or_else(|| format!("{}-value", outlet.topic.name));
        let id = self.registry.register(&subject, &self.writer.text)?;
        Ok(*outlet.schema_id.get_or_init(|| id))
    }
}
