//! Between protobuf timestamps, `jiff` and text.

use jiff::{civil::DateTime, tz::TimeZone};
use prost_types::Timestamp;

pub fn now() -> Timestamp {
    from_jiff(jiff::Timestamp::now())
}

/// Keeps microseconds, which every database and client can hold.
pub fn from_jiff(time: jiff::Timestamp) -> Timestamp {
    from_micros(time.as_microsecond())
}

pub fn from_micros(micros: i64) -> Timestamp {
    let nanos = micros.rem_euclid(1_000_000) as i32 * 1_000;
    Timestamp { seconds: micros.div_euclid(1_000_000), nanos }
}

pub fn to_micros(time: Timestamp) -> i64 {
    time.seconds.saturating_mul(1_000_000).saturating_add(i64::from(time.nanos / 1_000))
}

/// Times beyond the year 9999, which only a faulty caller sends, are clamped.
pub fn to_jiff(time: Timestamp) -> jiff::Timestamp {
    let limit = if time.seconds < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    jiff::Timestamp::from_microsecond(to_micros(time)).unwrap_or(limit)
}

/// RFC 3339, ending in `Z`.
pub fn format(time: Timestamp) -> String {
    to_jiff(time).to_string()
}

/// Reads an ISO 8601 date or time. Without a zone it is UTC.
pub fn parse(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(in_utc).map(from_jiff)
}
