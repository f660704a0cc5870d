//! Files on their way into a vault. The gateway passes the bytes on as they come, and keeps none.

mod address;
mod fetch;
mod sink;
pub mod upload;

pub use self::fetch::{Fetcher, small_json};
pub use self::sink::Sink;
