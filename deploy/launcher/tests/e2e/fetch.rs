//! fetch-file, against servers of our own on loopback.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::{App, Home, Server};

fn site() -> Server {
    Server::start(|request, stream| {
        let path = request.split(' ').nth(1).unwrap();
        let port = stream.local_addr()?.port();
        let redirect = |to: String| format!("HTTP/1.1 302 Found\r\nLocation: {to}\r\nContent-Length: 0\r\n\r\n");
        let response = match path.trim_start_matches("/hops/").parse::<u32>() {
            Ok(0) => "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello".to_owned(),
            Ok(hops) => redirect((hops - 1).to_string()),
            _ if path == "/to-other-address" => redirect(format!("http://127.0.0.2:{port}/hops/0")),
            _ if path == "/to-file" => redirect("file:///nothing".into()),
            _ if path == "/to-accent" => redirect("/gzip/café".into()),
            _ if path == "/gzip/caf%C3%A9" => {
                let hello = hex::decode("1f8b0800000000000203cb48cdc9c9070086a6103605000000").unwrap();
                return stream.write_all(&[b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", &hello[..]].concat());
            }
            _ if path == "/brotli" => "HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\nx".into(),
            _ if path == "/part" => "HTTP/1.1 206 Partial Content\r\n\r\nx".into(),
            _ if path == "/cut" => "HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nhello".into(),
            _ if path == "/binary" => return stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n\xff"),
            _ if path == "/endless" => {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                return std::io::copy(&mut std::io::repeat(b'x'), stream).map(drop);
            }
            _ if path == "/stalls" => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nhello")?;
                return stream.read_to_end(&mut Vec::new()).map(drop);
            }
            _ => "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".into(),
        };
        stream.write_all(response.as_bytes())
    })
}

fn arguments(site: &Server, path: &str, mut more: Value) -> Value {
    more["url"] = format!("http://127.0.0.1:{}{path}", site.port).into();
    more["filename"] = more.get("filename").cloned().unwrap_or("d/got.bin".into());
    more
}

#[test]
fn by_default_no_spelling_of_loopback_is_reached() {
    let (app, site) = (App::new(&[]), site());
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "[::1]"] {
        let refusal = app
            .refused("fetch-file", json!({"filename": "a.bin", "url": format!("http://{host}:{}/hops/0", site.port)}));
        assert!(refusal.starts_with("URL resolves to a disallowed address"), "{host}: {refusal}");
    }
    assert!(site.requests().is_empty());
}

#[test]
fn a_download_follows_five_redirects_and_no_proxy() {
    let (site, proxy) = (site(), site());
    let home = Home::new(&[]).configure(json!({"fetchAllowAddresses": ["127.0.0.1"]}));
    let app = home.with_variable("http_proxy", format!("http://127.0.0.1:{}", proxy.port)).up();
    assert_eq!(
        app.ok("fetch-file", arguments(&site, "/hops/5", json!({"maxBytes": 5}))),
        "Created: d/got.bin (5 bytes)"
    );
    assert_eq!(app.read("d/got.bin"), "hello");
    assert_eq!((site.requests().len(), proxy.requests().len()), (6, 0));
    app.ok("fetch-file", arguments(&site, "/to-accent", json!({"filename": "unpacked.txt"})));
    assert_eq!(app.read("unpacked.txt"), "hello");

    app.refused("fetch-file", arguments(&site, "/x?key=SECRET", json!({})));
    assert!(
        app.process.line_with("/x outcome=error").contains("url=http://127.0.0.1:")
            && !app.process.output().contains("SECRET")
    );
}

#[test]
fn the_destination_is_checked_before_the_network_is_used() {
    let (app, site) = (
        App::with(json!({"fetchAllowAddresses": ["127.0.0.1"], "denyPaths": ["private"]}), &[("taken.bin", "")]),
        site(),
    );
    let refused = |name: &str| app.refused("fetch-file", arguments(&site, "/hops/0", json!({"filename": name})));
    assert_eq!(refused("taken.bin"), "File already exists: taken.bin");
    assert_eq!(refused("private/a.bin"), "Access denied: 'private/a.bin' is restricted");
    assert!(refused("taken.bin/a.bin").contains("is a file, not a folder"));
    assert!(site.requests().is_empty());
}

#[test]
fn a_download_that_fails_leaves_nothing() {
    let (app, site) =
        (App::with(json!({"fetchAllowAddresses": ["127.0.0.1"], "fetchMaxBytes": 1_000_000}), &[]), site());
    for (path, more, expected) in [
        ("/hops/6", json!({}), "Too many redirects"),
        ("/to-other-address", json!({}), "URL resolves to a disallowed address"),
        ("/to-file", json!({}), "URL scheme must be http or https"),
        ("/missing", json!({}), "Request failed with status 404"),
        ("/part", json!({}), "Request failed with status 206"),
        ("/brotli", json!({}), "Request failed: unknown Content-Encoding"),
        ("/cut", json!({}), "Request failed: "),
        ("/hops/0", json!({"maxBytes": 4}), "Response exceeded maxBytes (4)"),
        ("/endless", json!({"maxBytes": 999_999_999}), "Response exceeded maxBytes (1000000)"),
        ("/stalls", json!({"timeoutMs": 200}), "Request timed out after 200ms"),
        ("/hops/0", json!({"timeoutMs": 0}), "Invalid timeoutMs 0"),
        ("/binary", json!({"filename": "a.md"}), "a note must be valid UTF-8 text"),
    ] {
        let refusal = app.refused("fetch-file", arguments(&site, path, more));
        assert!(refusal.starts_with(expected), "{path}: {refusal}");
    }
    assert!(app.refused("fetch-file", json!({"filename": "a.bin", "url": "no url"})).starts_with("Invalid URL"));
    assert!(!app.in_vault("d").exists());
}
