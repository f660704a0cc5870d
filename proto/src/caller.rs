//! Carries the [`Caller`] in a request's metadata.

use prost::Message;
use tonic::Request;
use tonic::metadata::{MetadataMap, MetadataValue};

use crate::{Caller, Error, Result};

const KEY: &str = "caller-bin";

impl Caller {
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert_bin(KEY, MetadataValue::from_bytes(&self.encode_to_vec()));
        request
    }

    pub fn from_metadata(metadata: &MetadataMap) -> Result<Self> {
        let caller = metadata.get_bin(KEY).and_then(|value| Self::decode(value.to_bytes().ok()?).ok());
        caller.ok_or_else(|| Error::invalid(format!("The request has no valid {KEY} metadata")))
    }
}
