//! Days and times as people write them in properties and tasks. A spelling that could mean two days, such as
//! `02/09/2026`, is not read.

use jiff::civil::{Date, Time};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A whole value. A time is taken as it stands, whatever its offset.
pub fn parse(text: &str) -> Option<(Date, Option<Time>)> {
    match leading(text)? {
        (day, "") => Some((day, None)),
        (day, rest) => Some((day, Some(time(rest.strip_prefix(['T', 't', ' ', ','])?.trim_start())?))),
    }
}

/// The day that `text` starts with, and what follows it.
pub fn leading(text: &str) -> Option<(Date, &str)> {
    let ((year, month, day), rest) = in_digits(text).or_else(|| in_words(text))?;
    Some((Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?, rest))
}

type Parts = (i16, i16, i16);

/// `2026-09-02`, `2026/9/2`, `2026.09.02`, `2026年9月2日` and `2.9.2026`.
fn in_digits(text: &str) -> Option<(Parts, &str)> {
    const SEPARATORS: [char; 5] = ['-', '/', '.', '年', '月'];
    if let Some((year, rest)) = number(text, 4, 4) {
        let (month, rest) = number(rest.strip_prefix(SEPARATORS)?, 1, 2)?;
        let (day, rest) = number(rest.strip_prefix(SEPARATORS)?, 1, 2)?;
        return Some(((year, month, day), rest.trim_start_matches('日')));
    }
    let (day, rest) = number(text, 1, 2)?;
    let (month, rest) = number(rest.strip_prefix('.')?, 1, 2)?;
    number(rest.strip_prefix('.')?, 4, 4).map(|(year, rest)| ((year, month, day), rest))
}

/// `Sep 2, 2026` and `2nd September 2026`.
fn in_words(text: &str) -> Option<(Parts, &str)> {
    const GAP: [char; 3] = [' ', ',', '.'];
    fn day(text: &str) -> Option<(i16, &str)> {
        let (day, rest) = number(text, 1, 2)?;
        let bare = ["st", "nd", "rd", "th"].into_iter().find_map(|ending| rest.strip_prefix(ending));
        Some((day, bare.unwrap_or(rest).trim_start_matches(GAP)))
    }
    fn month(text: &str) -> Option<(i16, &str)> {
        let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
        let is_it = |name: &str| {
            word.len() >= 3 && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        Some((MONTHS.into_iter().position(is_it)? as i16 + 1, rest.trim_start_matches(GAP)))
    }
    let (month, day, rest) = match day(text) {
        Some((day, rest)) => month(rest).map(|(month, rest)| (month, day, rest))?,
        None => month(text).and_then(|(month, rest)| day(rest).map(|(day, rest)| (month, day, rest)))?,
    };
    number(rest, 4, 4).map(|(year, rest)| ((year, month, day), rest))
}

/// `9:00`, `09:00:30.5Z`, `9:00 PM` and `09:00 +0200`.
fn time(text: &str) -> Option<Time> {
    let (hour, rest) = number(text, 1, 2)?;
    let (minute, rest) = number(rest.strip_prefix(':')?, 2, 2)?;
    let (second, rest) = rest.strip_prefix(':').map_or(Some((0, rest)), |rest| number(rest, 2, 2))?;
    let (millisecond, rest) = match rest.strip_prefix('.') {
        Some(rest) => {
            let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            (format!("{digits:0<3.3}").parse().ok()?, rest)
        }
        None => (0, rest),
    };
    let hour = match rest.trim_start().to_ascii_lowercase().as_str() {
        "am" => hour % 12,
        "pm" => hour % 12 + 12,
        zone if matches!(zone, "" | "z" | "utc" | "gmt") || zone.starts_with(['+', '-']) => hour,
        _ => return None,
    };
    Time::new(hour as i8, minute as i8, second as i8, 1_000_000 * millisecond).ok()
}

fn number(text: &str, fewest_digits: usize, most_digits: usize) -> Option<(i16, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (fewest_digits..=most_digits).contains(&digits.len()).then(|| Some((digits.parse().ok()?, rest)))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_clear_spelling_is_read_and_no_unclear_one() {
        let read = |text: &str| parse(text).map(|(day, time)| format!("{day} {}", time.unwrap_or_default()));
        for day in
            ["2026-09-02", "2026/9/2", "2026.09.02", "2026年9月2日", "2.9.2026", "Sep. 2, 2026", "2nd SEPTEMBER 2026"]
        {
            for (time, meant) in [
                ("", "00:00:00"),
                ("T09:05:01.25Z", "09:05:01.25"),
                (", 9:05 PM", "21:05:00"),
                (" 12:05 +0200", "12:05:00"),
            ] {
                assert_eq!(read(&format!("{day}{time}")), Some(format!("2026-09-02 {meant}")), "{day}{time}");
            }
        }
        for other in [
            "02/09/2026",
            "2026-02-30",
            "2026-09",
            "1.2.3",
            "2026-09-02 plans",
            "2026-09-021",
            "Ma 2 2026",
            "2026-09-02 25:00",
        ] {
            assert_eq!(read(other), None, "{other}");
        }
    }
}
