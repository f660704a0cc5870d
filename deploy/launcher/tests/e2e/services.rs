//! A gateway and its vault services as programs of their own: mutual TLS, several services, and health.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Client, Home, Process, eventually, free_port};
use crate::uploads::{describing, put, url_in};

pub fn tls(certs: &Home, host: &str) -> Value {
    if !certs.path("certs").exists() {
        certs.say(&["certs", "certs"]).unwrap();
    }
    let file = |name: &str| certs.path(&format!("certs/{host}/{name}.pem"));
    json!({"ca": file("ca"), "cert": file("cert"), "key": file("key")})
}

struct Host {
    home: Home,
    process: Process,
}

impl Host {
    /// Its vault `name` has the note `a.md`, which holds that name.
    fn new(name: &str, users: Value, certs: &Home) -> Self {
        let home = Home::new(&[("a.md", name)]);
        let listen = json!({"address": format!("127.0.0.1:{}", home.port), "tls": tls(certs, "vault")});
        let home =
            home.configure(json!({"vaultListen": listen, "vaults": {name: {"path": "~/vault", "users": users}}}));
        Self { process: start(&home, "vault"), home }
    }

    fn link(&self, tls: Value) -> Value {
        json!({"address": format!("127.0.0.1:{}", self.home.port), "tls": tls})
    }
}

fn start(home: &Home, service: &str) -> Process {
    let process = home.run(&[service]);
    process.line_with("listening on");
    process
}

fn gateway(home: Home, links: Vec<Value>) -> (Home, Process, Client) {
    let home = home.configure(json!({"vaults": null, "vaultServices": links, "stateless": true}));
    let (process, client) = (start(&home, "gateway"), Client::new(&home.url(), None));
    (home, process, client)
}

fn read(client: &Client, vault: Option<&str>) -> String {
    client
        .call("read-note", json!({"vault": vault, "filename": "a"}))
        .map_or_else(|error| error, |texts| texts[0].clone())
}

fn probe(home: &Home, path: &str) -> String {
    let request = Client::new(&home.url().replace("mcp", path), None).http(Method::GET);
    let response = request.header("host", "10.1.2.3:3002").send().unwrap();
    format!("{} {}", response.status().as_u16(), response.text().unwrap())
}

const DOWN: &str = "The vault service is unavailable. Nothing was changed. Try again in a moment.";

#[test]
fn one_gateway_fronts_several_services_and_outlasts_one() {
    let front = Home::new(&[]);
    let [mut home, work, hidden] = [("home", json!(null)), ("work", json!(null)), ("diary", json!({}))]
        .map(|(name, users)| Host::new(name, users, &front));
    let links = [&home, &work, &hidden].map(|host| host.link(tls(&front, "gateway")));
    let (front, mut process, client) = gateway(front, links.into());
    assert_eq!([read(&client, Some("home")), read(&client, Some("work"))], ["home", "work"]);
    assert_eq!(read(&client, Some("diary")), "Unknown vault: diary. Available vaults: home, work.");
    eventually(|| probe(&front, "readyz") == "200 ok");

    home.process.kill_all();
    eventually(|| probe(&front, "readyz") == "200 degraded");
    process.line_with("WARNING: cannot reach the vault service at");
    assert_eq!([read(&client, Some("home")), read(&client, Some("work"))], [DOWN, "work"]);
    let mut upload = describing("b.bin", b"data");
    upload["vault"] = "work".into();
    assert_eq!(put(&url_in(&client.call("upload-file", upload).unwrap()[0]), b"data").0, 201);
    assert_eq!(work.home.read("b.bin"), "data");

    // Even a gateway that has never heard of the other vault does not take this one for the only one.
    assert!(read(&client, None).starts_with("vault is required."));
    process.kill_all();
    let _process = start(&front, "gateway");
    let client = Client::new(&front.url(), None);
    assert!(read(&client, None).starts_with("vault is required."));
    home.process = start(&home.home, "vault");
    eventually(|| read(&client, Some("home")) == "home");
}

#[test]
fn two_vaults_of_one_name_are_refused() {
    let front = Home::new(&[]);
    let hosts = ["notes", "notes", "other"].map(|name| Host::new(name, json!(null), &front));
    let links = hosts.iter().map(|host| host.link(tls(&front, "gateway"))).collect();
    let (front, process, client) = gateway(front, links);
    process.line_with("ERROR: vaultServices: two have a vault named 'notes'");
    assert!(read(&client, Some("notes")).contains("two vault services have one of that name"));
    assert_eq!(read(&client, Some("other")), "other");
    assert!(crate::doctor::failures(&front, &[]).contains("two have a vault named 'notes'"));
}

#[test]
fn only_the_gateways_certificate_opens_the_link() {
    let (ours, theirs) = (Home::new(&[]), Home::new(&[]));
    let host = Host::new("notes", json!(null), &ours);
    let (mut foreign_client, mut foreign_server) = (tls(&theirs, "gateway"), tls(&ours, "gateway"));
    (foreign_client["ca"], foreign_server["ca"]) = (foreign_server["ca"].clone(), foreign_client["ca"].clone());
    for (files, expected) in
        [(tls(&ours, "gateway"), "notes"), (foreign_client, DOWN), (foreign_server, DOWN), (tls(&ours, "vault"), DOWN)]
    {
        let (_home, _process, client) = gateway(Home::new(&[]), vec![host.link(files)]);
        assert_eq!(read(&client, None), expected);
    }
    assert!(ours.say(&["certs", "certs"]).unwrap_err().contains("exists. Remove it"));
}

#[test]
fn health_follows_the_link_and_the_index() {
    let socket = format!("/tmp/vaultgate-test-{}", free_port());
    let back =
        Home::new(&[]).configure(json!({"vaults": {"late": {"path": "~/late"}}, "vaultListen": {"address": socket}}));
    let (front, process, _) = gateway(Home::new(&[]), vec![json!({"address": socket})]);
    let passes = || {
        [(&front, "gateway"), (&back, "vault")].map(|(home, service)| {
            [&["health", service, "--live"][..], &["health", service]].map(|arguments| home.say(arguments).is_ok())
        })
    };
    assert_eq!(passes(), [[true, false], [false, false]]);
    assert_eq!([probe(&front, "healthz"), probe(&front, "readyz")], ["200 ok", "503 no vault is ready"]);

    let mut vault = start(&back, "vault");
    process.line_with("answers again");
    assert_eq!(passes(), [[true, false]; 2]);
    std::fs::create_dir(back.path("late")).unwrap();
    assert_eq!(vault.wait().code(), Some(75));
    let _restarted = start(&back, "vault");
    eventually(|| passes() == [[true; 2]; 2]);
    std::fs::remove_file(socket).unwrap();
}
