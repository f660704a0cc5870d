//! `deploy/split`, with a Docker network for the line between the hosts.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::docker::{Network, Project, docker, give_away};
use super::{run, sign_in};
use crate::services::tls;
use crate::support::{Home, eventually};

/// Whether the vault service at `address` speaks to a client that trusts `ours` and shows these files.
fn speaks_to(address: &str, ours: &Value, shown: Option<&Value>) -> bool {
    let certificate = |path: &Value| CertificateDer::from_pem_file(path.as_str().unwrap()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate(&ours["ca"])).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match shown {
        Some(files) => config
            .with_client_auth_cert(
                vec![certificate(&files["cert"])],
                PrivateKeyDer::from_pem_file(files["key"].as_str().unwrap()).unwrap(),
            )
            .unwrap(),
        None => config.with_no_client_auth(),
    };
    let connection = rustls::ClientConnection::new(config.into(), "vaultgate-vault".try_into().unwrap()).unwrap();
    let mut stream = rustls::StreamOwned::new(connection, TcpStream::connect(address).unwrap());
    stream.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").and_then(|()| stream.read_exact(&mut [0; 9])).is_ok()
}

#[test]
#[ignore = "needs Docker and root"]
fn two_hosts_and_a_line_that_is_cut() {
    let (home, line) = (Home::new(&[("Log.md", "")]), Network::new());
    let (ours, strangers) = (tls(&home, "gateway"), Home::new(&[]));
    ["vault", "certs/vault", "certs/gateway"].iter().for_each(|path| give_away(&home.path(path)));
    let env = format!(
        "CERTS={}\nVAULT_PATH={}\nVAULT_UID=1234\nVAULT_GID=4321\nGATEWAY_UID=1234\nVAULT_HOST=vault\nDOMAIN=notes.localhost",
        home.path("certs").display(),
        home.path("vault").display()
    );
    let [back, front] = ["vault", "gateway"].map(|host| {
        let on_line = json!({"services": {host: {"networks": ["default", "line"]}}, "networks": {"line": {"external": true, "name": line.0}}});
        let project = Project::new(&format!("deploy/split/{host}/compose.yaml"), &env, on_line);
        project.up();
        project
    });

    let port = run(&mut back.compose(&["port", "vault", "3003"]));
    assert_eq!(
        [Some(&ours), None, Some(&tls(&strangers, "gateway"))].map(|shown| speaks_to(&port, &ours, shown)),
        [true, false, false]
    );

    let anyone = front.client();
    let client = anyone.with_token(&sign_in(&anyone, &front.log()));
    let (outcomes, is_over) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let count = |wanted: fn(&str) -> bool| {
        outcomes.lock().unwrap().iter().filter(|(_, outcome): &&(String, String)| wanted(outcome)).count()
    };
    let done = || count(|outcome| outcome.starts_with("Edited"));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let (client, outcomes, is_over) = (&client, &outcomes, &is_over);
            scope.spawn(move || {
                for text in (0..250).take_while(|_| !is_over.load(Relaxed)).map(|number| format!("<{writer} {number}>"))
                {
                    let outcome =
                        client.call("edit-note", json!({"filename": "Log", "operation": "append", "content": text}));
                    outcomes.lock().unwrap().push((text, outcome.map_or_else(|error| error, |texts| texts.concat())));
                }
            });
        }
        // From inside the vault's host, so that packets vanish and nobody is told.
        let pid = back.inspect("vault")["State"]["Pid"].to_string();
        let route = |verb: &str, to: &str| {
            run(std::process::Command::new("nsenter").args([
                "--net",
                "--target",
                &pid,
                "ip",
                "route",
                verb,
                "blackhole",
                to,
            ]))
        };
        let gateway = run(&mut docker(&[
            "inspect",
            "--format",
            &format!("{{{{(index .NetworkSettings.Networks {:?}).IPAddress}}}}", line.0),
            &front.container("gateway"),
        ]));
        eventually(|| done() >= 10);
        route("add", &gateway);
        eventually(|| {
            count(|outcome| outcome.contains("may or may not")) > 0
                && count(|outcome| outcome.contains("Nothing was changed")) > 0
        });
        let before = done();
        route("del", &gateway);
        eventually(|| done() >= before + 10);
        is_over.store(true, Relaxed);
    });

    let log = home.read("Log.md");
    for (text, outcome) in outcomes.into_inner().unwrap() {
        let allowed =
            if outcome.starts_with("Edited") { 1..=1 } else { 0..=usize::from(outcome.contains("may or may not")) };
        assert!(allowed.contains(&log.matches(&text).count()), "{text}: {outcome}");
    }
}
