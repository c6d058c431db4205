//! Structs that are sent as one of PostgreSQL's composite types.
//!
//! `#[derive(sqlx::Type)]` writes the same bytes, but cannot spread one field over several attributes, as
//! [`Metadata`](crate::Metadata) needs.

use sqlx::error::BoxDynError;
use sqlx::postgres::types::PgRecordEncoder;
use sqlx::{Encode, Postgres, Type};

/// A field that fills one attribute or more.
pub(crate) trait Attributes {
    fn write_to(&self, record: &mut PgRecordEncoder) -> Result<(), BoxDynError>;
}

impl<T: for<'q> Encode<'q, Postgres> + Type<Postgres>> Attributes for T {
    fn write_to(&self, record: &mut PgRecordEncoder) -> Result<(), BoxDynError> {
        record.encode(self).map(drop)
    }
}

/// Declares a struct whose fields are, in order, the attributes of the named SQL type.
macro_rules! record {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident as $sql_name:literal {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)+
        }

        impl sqlx::Type<sqlx::Postgres> for $name {
            fn type_info() -> sqlx::postgres::PgTypeInfo {
                sqlx::postgres::PgTypeInfo::with_name($sql_name)
            }
        }

        impl sqlx::postgres::PgHasArrayType for $name {
            fn array_type_info() -> sqlx::postgres::PgTypeInfo {
                sqlx::postgres::PgTypeInfo::array_of($sql_name)
            }
        }

        impl sqlx::Encode<'_, sqlx::Postgres> for $name {
            fn encode_by_ref(
                &self,
                buffer: &mut sqlx::postgres::PgArgumentBuffer,
            ) -> Result<sqlx::encode::IsNull, sqlx::error::BoxDynError> {
                let mut record = sqlx::postgres::types::PgRecordEncoder::new(buffer);
                $($crate::record::Attributes::write_to(&self.$field, &mut record)?;)+
                record.finish();
                Ok(sqlx::encode::IsNull::No)
            }
        }
    };
}

pub(crate) use record;
