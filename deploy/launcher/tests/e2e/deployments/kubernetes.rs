//! `deploy/kubernetes`: a real API server judges the manifests, and Docker stands in for the kubelet.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use super::docker::{CADDY, Network, docker, image};
use super::{attempt, run, sign_in};
use crate::providers::Key;
use crate::support::{Client, Home, Process, eventually, free_port, repository};
use crate::uploads::{describing, put, url_in};

struct Cluster {
    home: Home,
    _processes: [Process; 2],
}

impl Cluster {
    fn start() -> Self {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
        let home = Home::new(&[("key.pem", &key.serialize_pem()), ("tokens.csv", "admin,admin,1,system:masters")]);
        let [store, peers] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let program = |line: String| {
            let mut command = Command::new(line.split(' ').next().unwrap());
            command.args(line.split(' ').skip(1)).current_dir(home.path("vault"));
            Process::spawn(command)
        };
        let etcd = program(format!(
            "etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peers}"
        ));
        let server = program(format!(
            "kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={} --cert-dir=. --token-auth-file=tokens.csv \
             --service-account-key-file=key.pem --service-account-signing-key-file=key.pem --service-account-issuer=test \
             --service-cluster-ip-range=10.0.0.0/24 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
             --disable-admission-plugins=ServiceAccount",
            home.port
        ));
        let cluster = Self { home, _processes: [etcd, server] };
        eventually(|| attempt(&mut cluster.kubectl(&["get", "--raw=/readyz"])).is_ok());
        run(Command::new("cp").arg("-r").arg(repository().join("deploy/kubernetes")).arg(cluster.home.path("")));
        cluster.home.say(&["certs", "kubernetes/base/certs"]).unwrap();
        cluster
    }

    fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command
            .arg(format!("--server=https://127.0.0.1:{}", self.home.port))
            .current_dir(self.home.path(""))
            .env("HOME", self.home.path(""));
        command
            .args(["--token=admin", "--insecure-skip-tls-verify", "--namespace=vaultgate", "--warnings-as-errors"])
            .args(arguments);
        command
    }

    fn get(&self, kind: &str, name: &Value) -> Value {
        serde_json::from_str(&run(&mut self.kubectl(&["get", kind, name.as_str().unwrap(), "--output=json"]))).unwrap()
    }

    /// Whether the API server would let this pod run.
    fn admits(&self, spec: &Value) -> Result<String, String> {
        self.home.write(
            "pod.json",
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}).to_string(),
        );
        attempt(&mut self.kubectl(&["create", "--dry-run=server", "--filename=vault/pod.json"]))
    }

    /// Starts one pod of a deployment under its Service's name, and waits for its probes. Returns its container.
    fn run_pod(&self, network: &Network, name: &str, more: &[&str]) -> String {
        let (template, service) =
            (self.get("deployment", &json!(name))["spec"]["template"].take(), self.get("service", &json!(name)));
        let (spec, container) = (&template["spec"], &template["spec"]["containers"][0]);
        self.admits(spec).unwrap();
        let (port, exposed) = (&container["ports"][0], &service["spec"]["ports"][0]);
        assert_eq!(
            (&service["spec"]["selector"], &exposed["targetPort"], &exposed["port"]),
            (&template["metadata"]["labels"], &port["name"], &port["containerPort"])
        );

        let (security, text) = (&spec["securityContext"], |value: &Value| value.as_str().unwrap().to_owned());
        let mut command = docker(&[
            "run",
            "--detach",
            "--read-only",
            "--cap-drop=ALL",
            "--label",
            &network.0,
            "--network",
            &network.0,
            "--network-alias",
            name,
        ]);
        command
            .arg(format!("--user={}:{}", security["runAsUser"], security["runAsGroup"]))
            .arg(format!("--publish=127.0.0.1::{}", port["containerPort"]));
        command.args(
            container["env"]
                .as_array()
                .unwrap()
                .iter()
                .map(|variable| format!("--env={}={}", text(&variable["name"]), text(&variable["value"]))),
        );
        for mount in container["volumeMounts"].as_array().unwrap() {
            let folder = self.volume(
                spec["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == mount["name"]).unwrap(),
            );
            run(Command::new("chgrp").arg("--recursive").arg(security["fsGroup"].to_string()).arg(&folder));
            command.arg(format!("--volume={folder}:{}", text(&mount["mountPath"])));
        }
        assert!(text(&container["image"]).contains(&format!("/vaultgate-{name}:{}", env!("CARGO_PKG_VERSION"))));
        let id = run(command.args(more).arg(image(name)).args(container["args"].as_array().unwrap().iter().map(text)));

        for probe in [&container["livenessProbe"], &container["readinessProbe"]] {
            eventually(|| match probe["exec"]["command"].as_array() {
                Some(command) => attempt(docker(&["exec", &id]).args(command.iter().map(text))).is_ok(),
                None => {
                    let request = Client::new(&(base(&id) + &text(&probe["httpGet"]["path"])), None).http(Method::GET);
                    probe["httpGet"]["port"] == port["name"]
                        && request.header("host", "10.1.2.3:3002").send().is_ok_and(|response| response.status() == 200)
                }
            });
        }
        id
    }

    /// A folder of root's, as the kubelet would fill it.
    fn volume(&self, volume: &Value) -> String {
        let claim = &volume["persistentVolumeClaim"]["claimName"];
        let name = claim
            .as_str()
            .map_or(free_port().to_string(), |_| self.get("pvc", claim)["metadata"]["name"].as_str().unwrap().into());
        let folder = self.home.path(&name);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::set_permissions(&folder, fs::Permissions::from_mode(0o2775)))
            .unwrap();
        for (kind, source, name) in
            [("configmap", &volume["configMap"], "name"), ("secret", &volume["secret"], "secretName")]
        {
            let data = if source.is_null() { json!({}) } else { self.get(kind, &source[name])["data"].take() };
            for (file, content) in
                data.as_object().unwrap().iter().map(|(file, content)| (folder.join(file), content.as_str().unwrap()))
            {
                fs::write(
                    &file,
                    if kind == "secret" { BASE64_STANDARD.decode(content).unwrap() } else { content.into() },
                )
                .unwrap();
                fs::set_permissions(file, fs::Permissions::from_mode(source["defaultMode"].as_u64().unwrap() as u32))
                    .unwrap();
            }
        }
        folder.display().to_string()
    }
}

fn base(gateway: &str) -> String {
    format!("http://{}", run(&mut docker(&["port", gateway, "3002"])))
}

#[test]
#[ignore = "needs Docker, root, etcd and kube-apiserver"]
fn the_pod_pair_and_then_two_replicas() {
    let (cluster, network) = (Cluster::start(), Network::new());
    run(&mut cluster.kubectl(&["apply", "--validate=strict", "--kustomize=kubernetes/base"]));
    assert!(
        cluster
            .admits(&json!({"containers": [{"name": "lax", "image": "lax"}]}))
            .unwrap_err()
            .contains("violates PodSecurity \"restricted")
    );

    cluster.run_pod(&network, "vault", &[]);
    let gateway = cluster.run_pod(&network, "gateway", &[]);
    let (url, log) = (base(&gateway), run(&mut docker(&["logs", &gateway])));
    let anyone = Client::new(&format!("{url}/mcp"), None);
    anyone
        .with_token(&sign_in(&anyone, &log.replace("https://notes.example", &url)))
        .call("create-note", json!({"filename": "a"}))
        .unwrap();
    assert!(cluster.home.path("notes/a.md").exists());

    run(&mut cluster.kubectl(&["apply", "--validate=strict", "--kustomize=kubernetes/replicas"]));
    assert_eq!(cluster.get("deployment", &json!("gateway"))["spec"]["replicas"], 2);
    let key = Key::ec();
    cluster.home.write("provider/keys", json!({"keys": [key.public("a")]}).to_string());
    let [one, other] = [(); 2].map(|()| {
        // The provider is a file server on each pod's own loopback.
        let pod = cluster.run_pod(&network, "gateway", &["--env=VAULTGATE_AUTH_JWKS_URI=http://127.0.0.1:81/keys"]);
        let (beside, files) = (
            format!("--network=container:{pod}"),
            format!("--volume={}:/srv", cluster.home.in_vault("provider").display()),
        );
        let provider = run(&mut docker(&[
            "run",
            "--detach",
            "--label",
            &network.0,
            &beside,
            &files,
            CADDY,
            "caddy",
            "file-server",
            "--listen=:81",
            "--root=/srv",
        ]));
        eventually(|| run(&mut docker(&["logs", &provider])).contains("serving static files"));
        base(&pod)
    });
    let claims = json!({"iss": "https://id.example", "aud": "https://notes.example/mcp", "email": "me@notes.example", "exp": u32::MAX});
    let token = key.sign(json!({"kid": "a"}), claims);
    let reserved =
        Client::new(&format!("{one}/mcp"), Some(&token)).call("upload-file", describing("b.bin", b"data")).unwrap();
    assert_eq!(put(&url_in(&reserved[0]).replace("https://notes.example", &other), b"data").0, 201);
    assert!(
        Client::new(&format!("{other}/mcp"), Some(&token)).call("list-files", json!({})).unwrap()[0].contains("b.bin")
    );
}
