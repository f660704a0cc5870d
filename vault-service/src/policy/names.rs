//! Which names are outside the vault, and which may not be given to anything new.

use vaultgate_proto::{Error, Result};

pub const MAX_NAME_BYTES: usize = 255;

/// Dot files, graphify's output (it names denied notes), and the scratch files of editors and sync tools
/// (they may be copies of denied notes).
pub fn is_hidden_name(name: &str) -> bool {
    name.starts_with('.')
        || name.eq_ignore_ascii_case("graphify-out")
        || name.ends_with('~')
        || name.ends_with(".swp")
        || (name.starts_with("~syncthing~") && name.ends_with(".tmp"))
}

/// Refuses a file or folder name that would break links, or a sync to Windows or Android.
pub fn check_new_name(name: &str) -> Result<()> {
    let device = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let is_device = matches!(
        device.as_bytes(),
        b"CON" | b"PRN" | b"AUX" | b"NUL" | [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']
    );
    let fault = if name.contains(['#', '^', '[', ']', '|']) {
        "links cannot hold any of # ^ [ ] |"
    } else if name.contains(|c: char| c.is_control() || r#"\:*?"<>"#.contains(c)) {
        r#"Windows and Android refuse control characters and \ : * ? " < >"#
    } else if name.ends_with(['.', ' ']) {
        "Windows refuses a final dot or space"
    } else if is_device {
        "Windows reserves it for a device"
    } else if name.len() > MAX_NAME_BYTES {
        "it is longer than 255 bytes"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("Invalid name '{name}': {fault}. Choose another name.")))
}
