//! The files under `deploy` and `compose.yaml`, run as they are written. `.ci/run` installs what these need.

mod compose;
mod docker;
mod install;
mod kubernetes;
mod nginx;
mod split;
mod units;

use std::io::{BufRead, BufReader};
use std::process::Command;

use reqwest::Method;
use serde_json::json;

use crate::support::{Browser, Client, PASSWORD};
use crate::uploads::{describing, url_in};

/// Both output streams.
fn attempt(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[track_caller]
fn run(command: &mut Command) -> String {
    attempt(command).unwrap_or_else(|output| panic!("{command:?}:\n{output}"))
}

/// Makes the first account with the link in `log`, and returns a client's access token.
fn sign_in(anyone: &Client, log: &str) -> String {
    let link =
        log.split_whitespace().find(|word| word.contains("/account/setup?token=")).unwrap_or_else(|| panic!("{log}"));
    let mut browser = Browser::new(anyone.clone(), link);
    browser.open(link).submit("/account/setup", &[("username", "owner"), ("password", PASSWORD)]);
    browser.connect("owner", &[])["access_token"].as_str().unwrap().to_owned()
}

/// What a proxy most often breaks. It leaves `big.bin` in the vault, and returns its content.
fn holds_a_stream_and_uploads_50_mb(client: &Client) -> Vec<u8> {
    let mut stream = BufReader::new(client.http(Method::GET).send().unwrap()).lines();
    assert_eq!(stream.next().unwrap().unwrap(), ": keep-alive");

    let bytes: Vec<u8> = (0..50_000_000u32).map(|index| (index % 251) as u8).collect();
    let url = url_in(&client.call("upload-file", describing("big.bin", &bytes)).unwrap()[0]);
    assert_eq!(client.at(Method::PUT, &url).body(bytes.clone()).send().unwrap().status(), 201);
    assert!(client.call("list-files", json!({})).unwrap()[0].contains("\t50000000"));
    // The stream is still open, and its next keep-alive is not held back.
    assert_eq!(stream.nth(1).unwrap().unwrap(), ": keep-alive");
    bytes
}
