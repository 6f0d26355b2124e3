//! Instants and lengths of time, to the second.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcDateTime};

/// Seconds since the Unix epoch: RFC 3339 in JSON, a number in caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

/// A length of time in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub i64);

impl Timestamp {
    /// The day in UTC, as `2026-10-01`.
    pub fn date(self) -> String {
        self.utc().date().to_string()
    }

    fn utc(self) -> UtcDateTime {
        UtcDateTime::from_unix_timestamp(self.0).unwrap_or(UtcDateTime::MAX)
    }
}

impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        OffsetDateTime::parse(text, &Rfc3339)
            .map(|time| Self(time.unix_timestamp()))
            .map_err(|_| format!("`{text}` is not a time with a zone, like 2026-10-01T08:00:00Z"))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hour, minute, second) = self.utc().as_hms();
        write!(f, "{}T{hour:02}:{minute:02}:{second:02}Z", self.utc().date())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Span {
    pub fn hours(hours: f64) -> Self {
        Self::minutes(hours * 60.0)
    }

    pub fn minutes(minutes: f64) -> Self {
        Self((minutes * 60.0).round() as i64)
    }

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.max(0).unsigned_abs())
    }
}

/// Reads `90`, `90s`, `15m`, `2h` or `1d`.
impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not a length of time, like 90s, 15m, 2h or 1d");
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let seconds = match unit.to_ascii_lowercase().as_str() {
            "" | "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86400.0,
            _ => return Err(wrong()),
        };
        match number.trim().parse::<f64>().map(|number| number * seconds) {
            Ok(seconds) if (0.0..1e9).contains(&seconds) => Ok(Self(seconds.ceil() as i64)),
            _ => Err(wrong()),
        }
    }
}

/// The two largest units, as in `5 h 12 min`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.unsigned_abs();
        match (seconds / 3600, seconds % 3600 / 60) {
            (0, 0) => write!(f, "{seconds} s"),
            (0, minutes) => write!(f, "{minutes} min"),
            (hours @ 48.., _) => write!(f, "{} d {} h", hours / 24, hours % 24),
            (hours, 0) => write!(f, "{hours} h"),
            (hours, minutes) => write!(f, "{hours} h {minutes} min"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_a_zone_and_prints_in_utc() {
        assert_eq!("2026-10-01T10:00:00.5+02:00".parse::<Timestamp>().unwrap().to_string(), "2026-10-01T08:00:00Z");
        assert!("2026-10-01T10:00:00".parse::<Timestamp>().is_err());
    }

    #[test]
    fn lengths_read_and_print_with_units() {
        assert_eq!(["90", "1.5m", "2H"].map(|text| text.parse()), [Ok(Span(90)), Ok(Span(90)), Ok(Span(7200))]);
        assert!(["", "-1s", "soon", "1e99"].iter().all(|text| text.parse::<Span>().is_err()));
        assert_eq!(Span(5 * 3600 + 12 * 60 + 9).to_string(), "5 h 12 min");
    }
}
