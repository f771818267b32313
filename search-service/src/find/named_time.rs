//! The month or day that a query names. It is a hint, never a filter.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

const MONTHS: &str =
    "january february march april may june july august september october november december";
const MONTH_FACTOR: f32 = 2.0;
const DAY_FACTOR: f32 = 1.5;
/// People speak of a day in the week after it, and time zones can put that a day before it.
const DAYS_AFTER: std::ops::RangeInclusive<i64> = -1..=7;

#[derive(Default)]
pub struct NamedTime {
    /// Each with the day that stands beside it.
    months: Vec<(i8, Option<i8>)>,
    years: Vec<i16>,
}

impl NamedTime {
    pub fn of(words: &[&str]) -> Self {
        let day = |at: Option<usize>| {
            let digits = words.get(at?)?.trim_end_matches(char::is_alphabetic);
            digits.parse().ok().filter(|day| (1..=31).contains(day))
        };
        let mut named = Self::default();
        for (at, word) in words.iter().enumerate() {
            named.years.extend(word.parse::<i16>().ok().filter(|year| (1970..2200).contains(year)));
            let Some((name, month)) =
                MONTHS.split(' ').zip(1..).find(|it| it.0.eq_ignore_ascii_case(word))
            else {
                continue;
            };
            let is_verb = matches!(name, "may" | "march")
                && (at == 0 || word.starts_with(char::is_lowercase))
                && !words.get(at + 1).is_some_and(|next| next.starts_with(char::is_numeric));
            if !is_verb {
                named.months.push((month, day(Some(at + 1)).or(day(at.checked_sub(1)))));
            }
        }
        named
    }

    /// What the relevance of something said at this Unix time is multiplied by.
    pub fn factor(&self, seconds: i64) -> f32 {
        let Ok(time) = Timestamp::from_second(seconds) else { return 1.0 };
        let date = TimeZone::UTC.to_datetime(time).date();
        if !self.years.is_empty() && !self.years.contains(&date.year()) {
            return 1.0;
        }
        let is_in_month = self.months.iter().any(|&(month, _)| month == date.month());
        let mut days =
            self.months.iter().filter_map(|&(month, day)| Date::new(date.year(), month, day?).ok());
        let is_near_day =
            days.any(|day| DAYS_AFTER.contains(&(date.duration_since(day).as_hours() / 24)));
        let applied = |holds, factor| if holds { factor } else { 1.0 };
        applied(is_in_month, MONTH_FACTOR) * applied(is_near_day, DAY_FACTOR)
    }
}
