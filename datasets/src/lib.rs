//! Seeded data generators for OrientStream.
