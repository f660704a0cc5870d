//! Formats a time by the tokens of Moment.js, as Obsidian's settings and templates do. Names are English.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime};

/// Longest first, among those that start alike.
const TOKENS: &str = "YYYY YY Y MMMM MMM MM Mo M DDDD DDDo DDD DD Do D dddd ddd dd do d e E gggg gg GGGG GG ww wo w WW Wo W Qo Q \
                      HH H hh h kk k mm m ss s SSS A a LLLL LLL LL LTS LT L ll";

pub fn format(time: DateTime, mut pattern: &str) -> String {
    let mut text = String::new();
    while let Some(first) = pattern.chars().next() {
        let bracketed = pattern.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let escaped = pattern.strip_prefix('\\').map(|rest| rest.split_at(rest.ceil_char_boundary(1)));
        let (piece, rest) = match (bracketed.or(escaped), TOKENS.split(' ').find(|token| pattern.starts_with(token))) {
            (Some((literal, rest)), _) => (literal.to_owned(), rest),
            (None, Some(token)) => (expand(time, token), &pattern[token.len()..]),
            (None, None) => (first.to_string(), &pattern[first.len_utf8()..]),
        };
        text += &piece;
        pattern = rest;
    }
    text
}

fn expand(time: DateTime, token: &str) -> String {
    let strftime = |pattern: &str| time.strftime(pattern).to_string();
    let (iso, saturday) = (time.date().iso_week_date(), week_end(time.date()));
    let number: i16 = match token {
        "MMMM" => return strftime("%B"),
        "MMM" => return strftime("%b"),
        "dddd" => return strftime("%A"),
        "ddd" => return strftime("%a"),
        "dd" => return format!("{:.2}", strftime("%a")),
        "A" => return strftime("%p"),
        "a" => return strftime("%P"),
        "L" => return format(time, "MM/DD/YYYY"),
        "LL" => return format(time, "MMMM D, YYYY"),
        "ll" => return format(time, "MMM D, YYYY"),
        "LLL" => return format(time, "LL LT"),
        "LLLL" => return format(time, "dddd, LLL"),
        "LT" => return format(time, "h:mm A"),
        "LTS" => return format(time, "h:mm:ss A"),
        "DDDD" => return format!("{:03}", time.day_of_year()),
        "DDD" | "DDDo" => time.day_of_year(),
        "YY" => time.year() % 100,
        "gg" => saturday.year() % 100,
        "GG" => iso.year() % 100,
        _ => match token.as_bytes()[0] {
            b'Y' => time.year(),
            b'g' => saturday.year(),
            b'G' => iso.year(),
            b'w' => (saturday.day_of_year() - 1) / 7 + 1,
            b'S' => time.millisecond(),
            letter => i16::from(match letter {
                b'M' => time.month(),
                b'D' => time.day(),
                b'd' | b'e' => time.weekday().to_sunday_zero_offset(),
                b'E' => time.weekday().to_monday_one_offset(),
                b'W' => iso.week(),
                b'Q' => (time.month() + 2) / 3,
                b'H' => time.hour(),
                b'h' => (time.hour() + 11) % 12 + 1,
                b'k' => (time.hour() + 23) % 24 + 1,
                b'm' => time.minute(),
                _ => time.second(),
            }),
        },
    };
    match (token.ends_with('o'), number % 100 / 10, number % 10) {
        (false, ..) => format!("{number:0width$}", width = if token == "DDD" { 1 } else { token.len() }),
        (_, 1, _) | (_, _, 0 | 4..) => format!("{number}th"),
        (_, _, digit) => format!("{number}{}", ["st", "nd", "rd"].get(digit as usize - 1).unwrap_or(&"th")),
    }
}

/// In English a week runs from Sunday, and belongs to the year in which it ends.
fn week_end(date: Date) -> Date {
    date.saturating_add(i64::from(6 - date.weekday().to_sunday_zero_offset()).days())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_and_literals() {
        for (time, pattern, expected) in [
            ("2026-09-02T00:05:07", "YYYY/MM-MMMM/YY.M.D ddd", "2026/09-September/26.9.2 Wed"),
            ("2026-09-02T00:05:07", "dddd, MMM Do [at] h:mm a k HH:ss", "Wednesday, Sep 2nd at 12:05 am 24 00:07"),
            ("2026-01-13T13:00:00", "Do Mo DDD DDDD [Q]Q dd d E", "13th 1st 13 013 Q1 Tu 2 2"),
            ("2027-01-02T13:00:00", "GGGG-[W]WW gggg-[W]ww", "2026-W53 2027-W01"),
            ("2026-12-27T13:00:00", "gggg-ww YYYY", "2027-01 2026"),
            (
                "2026-09-23T13:00:00",
                "YYYY年MM月DD日 \\D [YYYY] LLL",
                "2026年09月23日 D YYYY September 23, 2026 1:00 PM",
            ),
        ] {
            assert_eq!(format(time.parse().unwrap(), pattern), expected);
        }
    }
}
