//! A time as people type it.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};

/// A time with no zone is in UTC, as the record is.
pub fn parse(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let text = text.trim();
    let ago = || {
        let span = humantime::parse_duration(text.trim_end_matches(" ago")).ok()?;
        Some(Utc::now().checked_sub_signed(TimeDelta::from_std(span).ok()?)?.max(DateTime::UNIX_EPOCH))
    };
    let without_zone = || {
        let spaced = text.replacen('T', " ", 1);
        let formats = ["%F %T%.f", "%F %R"];
        let time = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&spaced, format).ok());
        time.or_else(|| Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN)))
    };
    let time = text.parse().ok().or_else(|| without_zone().map(|time| time.and_utc())).or_else(ago);
    time.ok_or("write how long ago (90m, 7d), a date (2026-03-01) or a time (2026-03-01T09:30:00+01:00)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_spans_dates_and_times_and_guesses_nothing() {
        for text in ["2026-03-01", "2026-03-01 00:00", "2026-03-01T00:00:00", "2026-03-01T01:00:00+01:00"] {
            assert_eq!(parse(text).unwrap().to_rfc3339(), "2026-03-01T00:00:00+00:00", "{text}");
        }
        assert_eq!(
            (parse("1h").unwrap() - parse("2days ago").unwrap() + TimeDelta::minutes(1)).num_hours(),
            47
        );
        for text in ["01/02/2026", "7", "", "2026-13-01"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
