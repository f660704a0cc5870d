//! The time by which history expires. A clock that jumps ahead, as one may before it is set, must not erase it all.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::trash::DAY_MS;

const MAX_STEP_MS: i64 = 7 * DAY_MS;

/// `now`, but at most a week past what it gave last time. `record` remembers that.
pub fn believable_time(record: &Path, now: i64) -> Result<i64> {
    let last = fs::read_to_string(record).ok().and_then(|text| text.parse().ok()).unwrap_or(now);
    let time = now.min(last.saturating_add(MAX_STEP_MS));
    let staged = record.with_extension("new");
    fs::write(&staged, time.max(last).to_string()).and_then(|()| fs::rename(staged, record))?;
    Ok(time)
}
