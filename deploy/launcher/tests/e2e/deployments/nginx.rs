//! `deploy/proxies/nginx.conf`.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{holds_a_stream_and_uploads_50_mb, sign_in};
use crate::doctor::failures;
use crate::support::{Client, Home, Process, eventually, free_port, repository};

/// Only names, ports and paths are changed, and then what `edit` does.
fn nginx(home: &Home, port: u16, edit: fn(String) -> String) -> Process {
    let recipe = fs::read_to_string(repository().join("deploy/proxies/nginx.conf")).unwrap();
    let recipe = recipe.replace("/etc/letsencrypt/live/notes.example/", "").replace("notes.example", "localhost");
    let recipe = edit(
        recipe.replace("listen 443", &format!("listen 127.0.0.1:{port}")).replace(":3002", &format!(":{}", home.port)),
    );
    fs::write(
        home.path("nginx.conf"),
        format!("daemon off; master_process off; pid pid; error_log stderr; events {{}} http {{ {recipe} }}"),
    )
    .unwrap();
    let mut command = Command::new("nginx");
    command.arg("-p").arg(home.path("")).args(["-c", "nginx.conf"]);
    let nginx = Process::spawn(command);
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    nginx
}

#[test]
#[ignore = "needs nginx"]
fn the_recipe_works_and_doctor_sees_what_it_is_for() {
    let (site, port) = (rcgen::generate_simple_self_signed(["localhost".into()]).unwrap(), free_port());
    let (home, url) = (Home::new(&[]).configure(json!({})), format!("https://localhost:{port}"));
    fs::write(home.path("fullchain.pem"), site.cert.pem()).unwrap();
    fs::write(home.path("privkey.pem"), site.signing_key.serialize_pem()).unwrap();
    let trusted = home.path("fullchain.pem").display().to_string();
    let home = home.with_variable("SSL_CERT_FILE", trusted);
    let server = home.run(&["up", "--public-url", &url]);
    server.line_with("is ready at");

    let proxy = nginx(&home, port, |recipe| recipe);
    let anyone = Client::through(port, &site.cert.pem(), &format!("{url}/mcp"));
    let bytes = holds_a_stream_and_uploads_50_mb(&anyone.with_token(&sign_in(&anyone, &server.output())));
    assert!(bytes == fs::read(home.in_vault("big.bin")).unwrap());
    assert_eq!(failures(&home, &[&url]), "");
    drop(proxy);

    let _careless = nginx(&home, port, |recipe| {
        recipe.replace("client_max_body_size", "#").replace("proxy_set_header X-Forwarded-For", "#")
    });
    let failures = failures(&home, &[&url]);
    assert!(
        failures.contains("add the caller's bare address to X-Forwarded-For")
            && failures.contains("client_max_body_size"),
        "{failures}"
    );
}
