//! Text inside a YAML or JSON string: escaping it, and finding its bytes in the file.

use super::Link;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Single,
    /// JSON's escapes are a subset of YAML's.
    Double,
}

impl Quoting {
    pub fn escape(self, text: &str) -> String {
        match self {
            Self::None => text.to_owned(),
            Self::Single => text.replace('\'', "''"),
            Self::Double => text.chars().fold(String::new(), |mut escaped, c| {
                match c {
                    '"' | '\\' | '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
                    _ if needs_escape(c) => escaped.push_str(&format!("\\u{:04x}", c as u32)),
                    _ => escaped.push(c),
                }
                escaped
            }),
        }
    }

    /// Turns links found in the string `decoded`, in order, into links of the file, where it starts at `start`.
    pub fn place(self, file: &str, start: usize, decoded: &str, mut links: Vec<Link>) -> Vec<Link> {
        let (mut read, mut position) = (0, start);
        let mut in_file = |offset: usize| {
            for c in decoded.get(read..offset).unwrap_or_default().chars() {
                position = file.ceil_char_boundary(position + self.written_length(&file[position..], c));
            }
            read = offset;
            position
        };
        for link in &mut links {
            link.span = in_file(link.span.start)..in_file(link.span.end);
            link.quoting = self;
        }
        links
    }

    /// How many bytes at the start of `written` stand for `c`. YAML folds and indents white space, so the first
    /// character of a run takes all of it.
    fn written_length(self, written: &str, c: char) -> usize {
        let is_continued = self == Self::Double && (written.starts_with("\\\n") || written.starts_with("\\\r"));
        let rest = if is_continued { written[1..].trim_ascii_start() } else { written };
        let length = match (self, rest.as_bytes()) {
            (Self::Double, [b'\\', b'n' | b'r' | b't' | b' ', ..]) => 2,
            _ if c.is_ascii_whitespace() => rest.len() - rest.trim_ascii_start().len(),
            (Self::Single, [b'\'', ..]) => 2,
            (Self::Double, [b'\\', b'x', ..]) => 4,
            (Self::Double, [b'\\', b'u', ..]) => 6 * c.len_utf16(),
            (Self::Double, [b'\\', b'U', ..]) => 10,
            (Self::Double, [b'\\', ..]) => 2,
            _ => c.len_utf8(),
        };
        written.len() - rest.len() + length
    }
}

/// Characters that YAML forbids, or may take for a line break.
pub fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
