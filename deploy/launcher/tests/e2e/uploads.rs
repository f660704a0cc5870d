//! upload-file, replace-file and their URL.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{App, Client, Home, eventually, file_map, files_in, repository};

pub fn hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn url_in(reservation: &str) -> String {
    reservation.lines().nth(1).unwrap().strip_prefix("URL: ").unwrap().to_owned()
}

pub fn describing(path: &str, bytes: &[u8]) -> Value {
    json!({"filename": path, "size": bytes.len(), "sha256": hash(bytes).to_uppercase()})
}

fn reserve(app: &App, path: &str, bytes: &[u8]) -> String {
    url_in(&app.ok("upload-file", describing(path, bytes)))
}

fn replacing(app: &App, path: &str, bytes: &[u8]) -> Value {
    let mut arguments = describing(path, bytes);
    (arguments["expectedSha256"], arguments["expectedMtime"]) = (hash(app.read(path)).into(), app.mtime(path).into());
    arguments
}

pub fn put(url: &str, body: &[u8]) -> (u16, String) {
    let response = Client::new(url, None).http(Method::PUT).body(body.to_vec()).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

/// Sends only the head of a request.
pub fn begin(app: &Home, url: &str, method: &str, headers: &str) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", app.port)).unwrap();
    let path = reqwest::Url::parse(url).unwrap().path().to_owned();
    write!(stream, "{method} {path} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n{headers}\r\n\r\n").unwrap();
    BufReader::new(stream)
}

/// The next status and its headers.
pub fn head(stream: &mut BufReader<TcpStream>) -> String {
    let lines = stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n").replace("HTTP/1.1 ", "")
}

/// A staged file has no name, so only the service's open handles could still hold one.
fn assert_nothing_is_staged(app: &App) {
    assert!(files_in(&app.path("state/vault/uploads")).is_empty());
    let handles = || fs::read_dir(format!("/proc/{}/fd", app.process.child("vault"))).into_iter().flatten().flatten();
    eventually(|| {
        !handles().any(|handle| {
            fs::read_link(handle.path()).is_ok_and(|path| path.starts_with(app.path("state/vault/uploads")))
        })
    });
}

#[test]
fn an_upload_arrives_once_and_its_url_is_never_logged() {
    let app = App::new(&[]);
    let reservation = app.ok("upload-file", describing("d/é.bin", b"data"));
    let (url, sha256) = (url_in(&reservation), hash("data"));
    let expected = format!(
        "Upload reserved: d/é.bin (4 bytes, sha256 {sha256}).\nURL: {url}\nValid for 300 seconds, for one request only.\n\
         Send the file with:\ncurl --fail-with-body -sS -T \"<path-to-file>\" \"{url}\"\n"
    );
    assert!(reservation.starts_with(&expected), "{reservation}");
    let token = url.rsplit_once("/up/").unwrap().1;
    assert_eq!((token.len(), put(&format!("{url}/"), b"data").0), (43, 404));

    assert_eq!(put(&url, b"data"), (201, format!(r#"{{"path":"d/é.bin","bytes":4,"sha256":"{sha256}"}}"#)));
    assert_eq!(app.paths("list-files", json!({})), ["d/é.bin"]);
    assert_eq!((put(&url, b"data").0, app.read("d/é.bin")), (404, "data".into()));

    assert!(app.process.line_with("event=upload-reserved").ends_with("vault=notes path=d/%C3%A9.bin size=4"));
    let placed = format!(
        "user=- addr=127.0.0.1 reserved_from=127.0.0.1 host=127.0.0.1:{} vault=notes path=d/%C3%A9.bin bytes=4 sha256={sha256}",
        app.port
    );
    assert!(app.process.line_with("event=upload-placed").ends_with(&placed));
    app.process.line_with("upload refused (404) from 127.0.0.1 host=");
    app.process.line_with("PUT /up/<redacted> sid=none addr=127.0.0.1 host=");
    assert!(!app.process.output().contains(token));
}

#[test]
fn a_bad_head_is_refused_before_the_body_and_spends_the_token() {
    let app = App::new(&[]);
    for (method, headers, expected) in [
        ("GET", "Accept: */*", "405"),
        ("PUT", "Content-Length: 4\r\nOrigin: http://localhost", "403"),
        ("PUT", "Content-Length: 4\r\nOrigin: https://elsewhere.example", "403"),
        ("PUT", "Accept: */*", "411"),
        ("PUT", "Transfer-Encoding: chunked", "411"),
        ("PUT", "Content-Length: 5", "413"),
        ("PUT", "Content-Length: 3", "400"),
    ] {
        let url = reserve(&app, "a.bin", b"data");
        let answer = head(&mut begin(&app, &url, method, headers));
        assert!(
            answer.starts_with(expected) && answer.contains("allow: PUT") == (expected == "405"),
            "{headers}: {answer}"
        );
        assert_eq!(put(&url, b"data").0, 404);
    }
    assert!(app.files().is_empty());
}

#[test]
fn a_corrupt_cut_stalled_or_abandoned_upload_leaves_nothing() {
    let app = App::with(json!({"uploadStallSeconds": 1}), &[]);
    let (status, body) = put(&reserve(&app, "d/a.bin", b"data"), b"date");
    assert_eq!(status, 422);
    assert!(body.ends_with(&format!(r#","expected":"{}","actual":"{}"}}"#, hash("data"), hash("date"))), "{body}");
    assert_eq!(
        put(&reserve(&app, "d/a.md", b"\xff"), b"\xff"),
        (400, r#"{"error":"a note must be valid UTF-8 text"}"#.into())
    );

    let half_sent = || {
        let mut stream = begin(&app, &reserve(&app, "d/a.bin", b"data"), "PUT", "Content-Length: 4");
        assert_eq!(head(&mut stream), "100 Continue");
        stream.get_mut().write_all(b"da").unwrap();
        stream
    };
    assert!(head(&mut half_sent()).starts_with("408"));
    let mut cut = half_sent();
    cut.get_ref().shutdown(Shutdown::Write).unwrap();
    let _ = cut.read_to_end(&mut Vec::new());
    drop(half_sent());

    assert_nothing_is_staged(&app);
    assert_eq!(fs::read_dir(app.path("vault")).unwrap().count(), 0);
}

#[test]
fn uploads_are_bounded_while_pending_and_while_running() {
    let app = App::new(&[]);
    let urls: Vec<String> = (0..16).map(|n| reserve(&app, &format!("{n}.bin"), b"data")).collect();
    assert!(app.refused("upload-file", describing("a.bin", b"data")).starts_with("Too many pending uploads. "));
    let start = |url: &String| {
        let mut stream = begin(&app, url, "PUT", "Content-Length: 4");
        (head(&mut stream), stream)
    };
    let mut running: Vec<_> = urls[..4].iter().map(start).collect();
    let refused = start(&urls[4]).0;
    assert!(refused.starts_with("503") && refused.contains("retry-after: 5"), "{refused}");
    running[0].1.get_mut().write_all(b"data").unwrap();
    assert!(head(&mut running[0].1).starts_with("201"));
    assert_eq!(put(&urls[5], b"data").0, 201);
}

#[test]
fn the_destination_is_checked_again_when_the_bytes_have_come() {
    let app = App::new(&[]);
    let (taken, linked, blocked) =
        (reserve(&app, "a.bin", b"data"), reserve(&app, "d/a.bin", b"data"), reserve(&app, "e/a.bin", b"data"));
    app.write("a.bin", "theirs");
    fs::create_dir(app.path("outside")).unwrap();
    std::os::unix::fs::symlink(app.path("outside"), app.in_vault("d")).unwrap();
    assert_eq!(put(&taken, b"data"), (409, r#"{"error":"File already exists: a.bin","path":"a.bin"}"#.into()));
    assert_eq!(put(&linked, b"data"), (403, r#"{"error":"Access denied"}"#.into()));

    fs::rename(app.path("vault"), app.path("moved")).unwrap();
    assert_eq!(put(&blocked, b"data").0, 500);
    fs::rename(app.path("moved"), app.path("vault")).unwrap();
    assert_eq!((app.files(), files_in(&app.path("outside")).len()), (file_map(&[("a.bin", "theirs")]), 0));
}

#[test]
fn a_reservation_that_cannot_work_is_refused() {
    let app = App::with(json!({"uploadMaxBytes": 4}), &[("a.txt", "old"), ("d/x", "")]);
    let with = |key: &str, value: Value| {
        let mut arguments = replacing(&app, "a.txt", b"new");
        arguments[key] = value;
        arguments
    };
    for (tool, arguments, expected) in [
        ("upload-file", describing("a.txt", b"new"), "File already exists: a.txt. "),
        ("upload-file", describing("b.txt", b"12345"), "Invalid size 5"),
        ("upload-file", describing("b.txt", b""), "Invalid size 0"),
        ("replace-file", with("sha256", "abc".into()), "Invalid sha256"),
        ("replace-file", with("filename", "b.txt".into()), "File does not exist: b.txt. "),
        ("replace-file", with("filename", "d".into()), "Not a regular file: d"),
        ("replace-file", with("expectedSha256", hash("other").into()), "Precondition failed: "),
        ("replace-file", with("expectedMtime", "2001-01-01T00:00:00.000Z".into()), "Precondition failed: "),
        ("replace-file", with("sha256", hash("old").into()), "sha256 equals expectedSha256"),
    ] {
        let refusal = app.refused(tool, arguments);
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}

#[test]
fn a_replacement_keeps_the_old_version_and_a_failed_one_keeps_it_in_place() {
    let app = App::new(&[("a.txt", "old")]);
    fs::set_permissions(app.in_vault("a.txt"), fs::Permissions::from_mode(0o640)).unwrap();
    let reserve = || app.ok("replace-file", replacing(&app, "a.txt", b"new"));
    assert!(reserve().starts_with(&format!("Replacement reserved: a.txt (3 bytes, sha256 {}); it replaces the version with sha256 {}, which moves to .trash.\n", hash("new"), hash("old"))));
    assert_eq!(put(&url_in(&reserve()), b"bad").0, 422);
    let stale = url_in(&reserve());
    app.write("a.txt", "OLD");
    assert_eq!((put(&stale, b"new").0, app.files()), (409, file_map(&[("a.txt", "OLD")])));

    let (status, body) = put(&url_in(&reserve()), b"new");
    let trashed = app.paths("list-files", json!({"path": ".trash"})).remove(0);
    let expected = json!({"path": "a.txt", "bytes": 3, "sha256": hash("new"), "replaced": true, "previousSha256": hash("OLD"), "trashedAs": trashed});
    assert_eq!((status, body), (200, expected.to_string()));
    assert_eq!(app.files(), file_map(&[("a.txt", "new"), (&trashed, "OLD")]));
    assert_eq!(app.in_vault("a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(
        app.process
            .line_with("event=upload-placed")
            .ends_with(&format!("mode=replace previous_sha256={}", hash("OLD")))
    );
}

#[test]
fn with_an_address_check_only_the_reservers_network_can_send() {
    let app = App::with(json!({"uploadNetworkPrefix": 24, "trustedProxies": ["127.0.0.1"]}), &[]);
    let from = |address: &str| {
        let call =
            app.client.post("tools/call", json!({"name": "upload-file", "arguments": describing("a.bin", b"data")}));
        let result = crate::support::message_of(call.header("x-forwarded-for", address).send().unwrap());
        result["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    };
    assert!(from("nonsense").starts_with("Uploads are not available: "));
    for (uploader, status) in [("198.51.100.1", 403), ("nonsense", 403), ("192.0.2.200", 201)] {
        let request = Client::new(&url_in(&from("192.0.2.1")), None).http(Method::PUT);
        assert_eq!(request.header("x-forwarded-for", uploader).body("data").send().unwrap().status(), status);
    }
}

#[test]
fn a_reservation_outlives_the_gateway_that_made_it() {
    let home = Home::new(&[]).configure(json!({}));
    let (_vault, mut gateway) = (home.run(&["vault"]), home.run(&["gateway"]));
    gateway.line_with("listening on");
    let client = Client::connect(&home.url(), None);
    eventually(|| client.call("list-vaults", json!({})).is_ok());
    let url = url_in(&client.call("upload-file", describing("a.bin", b"data")).unwrap()[0]);
    gateway.kill_all();
    let gateway = home.run(&["gateway"]);
    gateway.line_with("listening on");
    assert_eq!(put(&url, b"data").0, 201);
}

#[test]
#[ignore = "needs curl and Linux's /proc; .ci/run has both"]
fn fifty_megabytes_go_through_the_skills_scripts_in_little_memory() {
    let app = App::new(&[("warm.md", "")]);
    let script = |skill: &str, arguments: &[&str]| {
        let path = repository().join(format!("deploy/plugin/skills/{skill}/scripts/{skill}.sh"));
        let output = Command::new("sh")
            .arg(path)
            .args(arguments)
            .current_dir(app.path(""))
            .env("no_proxy", "*")
            .output()
            .unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let peaks = || {
        ["gateway", "vault"].map(|service| {
            let status = fs::read_to_string(format!("/proc/{}/status", app.process.child(service))).unwrap();
            status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok())
                .unwrap()
        })
    };
    let noise = |seed: u64| -> Vec<u8> {
        let states = std::iter::successors(Some(seed), |state| {
            Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
        });
        states.take(50_000_000 / 8).flat_map(u64::to_be_bytes).collect()
    };
    let (first, second, name) = (noise(1), noise(2), "-a [1], b.bin");
    // A first call of each kind loads its code, which counts as memory too.
    put(&reserve(&app, "warm.bin", b"data"), b"data");
    let before = peaks();

    fs::write(app.path(name), &first).unwrap();
    let sha256 = hash(&first);
    assert_eq!(
        script("upload-file", &["prepare", name]),
        (0, format!("filename={name}\nsize=50000000\nsha256={sha256}\n"))
    );
    let url = reserve(&app, "big, v1.bin", &first);
    assert_eq!(
        script("upload-file", &["send", name, &url]),
        (0, format!("path=big, v1.bin\nbytes=50000000\nsha256={sha256}\n"))
    );
    assert!(fs::read(app.in_vault("big, v1.bin")).unwrap() == first);
    assert_eq!(
        script("upload-file", &["send", name, &url]),
        (1, "upload-file.sh: the server answered 404: not found\n".into())
    );
    assert_eq!(
        [
            script("upload-file", &["send", name, "http://127.0.0.1/"]).0,
            script("replace-file", &["send", name, &url]).0
        ],
        [2, 2]
    );

    fs::write(app.path(name), &second).unwrap();
    let too_large = app.client.call("read-file", json!({"filename": "big, v1.bin"})).unwrap_err();
    let mut arguments = describing("big, v1.bin", &second);
    arguments["expectedSha256"] = sha256.clone().into();
    arguments["expectedMtime"] = too_large.rsplit(' ').next().unwrap().trim_end_matches(')').into();
    let (status, output) =
        script("replace-file", &["send", name, &url_in(&app.ok("replace-file", arguments)), &sha256]);
    assert!(status == 0 && fs::read(app.in_vault("big, v1.bin")).unwrap() == second, "{output}");
    app.ok(
        "move-file",
        json!({"filename": output.lines().next().unwrap().strip_prefix("trashedAs="), "newFilename": "back.bin"}),
    );
    assert!(fs::read(app.in_vault("back.bin")).unwrap() == first);

    assert!(
        peaks().iter().zip(before).all(|(after, before)| after - before < 10_000),
        "kB: {before:?}, then {:?}",
        peaks()
    );
    assert_nothing_is_staged(&app);
}
