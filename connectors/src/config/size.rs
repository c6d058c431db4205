use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Reads a size as the rest of `postroom.toml` does: with a unit, or as a number of bytes.
pub(crate) fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let bytes = ByteSize::deserialize(deserializer).ok().and_then(|size| size.as_u64().try_into().ok());
    bytes.map(Some).ok_or_else(|| D::Error::custom("must be a size, such as \"4 MiB\""))
}
