//! Object IDs.

use std::fmt;
use std::str::FromStr;

use gix::ObjectId;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A full SHA-1 or SHA-256 object ID: hex in JSON, raw bytes in caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub ObjectId);

impl Oid {
    pub fn from_hex(hex: &[u8]) -> Option<Self> {
        ObjectId::from_hex(hex).ok().map(Self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        ObjectId::try_from(bytes).ok().map(Self)
    }

    pub fn short(&self) -> String {
        self.0.to_hex_with_len(10).to_string()
    }
}

impl FromStr for Oid {
    type Err = String;

    fn from_str(hex: &str) -> Result<Self, String> {
        Self::from_hex(hex.as_bytes()).ok_or_else(|| format!("`{hex}` is not a full commit ID"))
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.hex_to_buf(&mut gix::hash::Kind::hex_buf()))
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(self.0.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            Self::from_bytes(<&[u8]>::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not an object ID"))
        }
    }
}
