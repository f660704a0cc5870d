//! Our images, built on the stand-ins that `.ci/stand-ins.sh` makes, and compose projects that use them.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{attempt, run};
use crate::support::{Client, Home, eventually, free_port, repository};

pub const CADDY: &str = "vaultgate-stand-in/caddy";
const BASES: [(&str, &str); 3] =
    [("RUST_IMAGE", "rust-warm"), ("GATEWAY_BASE", "gateway-base"), ("VAULT_BASE", "debian")];

pub fn docker(arguments: &[&str]) -> Command {
    let mut command = Command::new("docker");
    command.args(arguments).current_dir(repository());
    command
}

/// Builds one of the Dockerfile's targets, and returns its name.
pub fn image(target: &str) -> String {
    // One at a time, so that each finds the compiled program in the cache.
    static BUILDING: Mutex<()> = Mutex::new(());
    let (_alone, name) = (BUILDING.lock(), format!("vaultgate-test/{target}"));
    attempt(&mut docker(&["image", "inspect", "vaultgate-stand-in/rust-warm"])).expect("run .ci/stand-ins.sh first");
    let bases = BASES.map(|(argument, image)| format!("--build-arg={argument}=vaultgate-stand-in/{image}"));
    run(docker(&[
        "build",
        "--network=host",
        "--file=deploy/docker/Dockerfile",
        "--target",
        target,
        "--tag",
        &name,
        ".",
    ])
    .args(bases));
    name
}

/// A Docker network, which takes its containers with it.
pub struct Network(pub String);

impl Network {
    pub fn new() -> Self {
        let name = format!("vaultgate-test-{}", free_port());
        run(&mut docker(&["network", "create", &name]));
        Self(name)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let containers = run(&mut docker(&["ps", "--all", "--quiet", "--filter", &format!("label={}", self.0)]));
        let _ = attempt(docker(&["rm", "--force", "--volumes"]).args(containers.lines()));
        let _ = attempt(&mut docker(&["network", "rm", &self.0]));
    }
}

pub struct Project {
    file: PathBuf,
    /// Has the `.env` and the override file.
    home: Home,
    pub https_port: u16,
}

impl Project {
    /// `overrides` is a compose file on top of `file`.
    pub fn new(file: &str, env: &str, overrides: Value) -> Self {
        let project = Self {
            file: repository().join(file),
            home: Home::new(&[("override.json", &overrides.to_string())]),
            https_port: free_port(),
        };
        project.configure(env);
        // Under the names that compose would give them. Its own build needs the buildx plugin, which CI lacks.
        let config: Value = serde_json::from_str(&run(&mut project.compose(&["config", "--format=json"]))).unwrap();
        for (service, build) in
            config["services"].as_object().unwrap().iter().map(|(name, service)| (name, &service["build"]))
        {
            if let Some(target) = build["target"].as_str() {
                let dockerfile =
                    PathBuf::from(build["context"].as_str().unwrap()).join(build["dockerfile"].as_str().unwrap());
                assert_eq!(
                    dockerfile.canonicalize().unwrap(),
                    repository().join("deploy/docker/Dockerfile").canonicalize().unwrap()
                );
                run(&mut docker(&["tag", &image(target), &format!("{}-{service}", project.name())]));
            }
        }
        project
    }

    /// Every port is on loopback.
    pub fn configure(&self, env: &str) {
        let ports = format!(
            "HTTPS_PORT=127.0.0.1:{}\nHTTP_PORT=127.0.0.1:\nVAULT_PORT=127.0.0.1:\nLOCAL_PORT=127.0.0.1:{}",
            self.https_port, self.home.port
        );
        self.home.write(".env", format!("CADDY_IMAGE={CADDY}\n{ports}\n{env}"));
    }

    pub fn local_port(&self) -> u16 {
        self.home.port
    }

    fn name(&self) -> String {
        format!("vaultgate-test-{}", self.https_port)
    }

    pub fn compose(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("docker-compose");
        command
            .args(["--project-name", &self.name(), "--file"])
            .arg(&self.file)
            .arg("--file")
            .arg(self.home.in_vault("override.json"));
        command.arg("--env-file").arg(self.home.in_vault(".env")).args(arguments);
        command
    }

    #[track_caller]
    pub fn up(&self) {
        attempt(&mut self.compose(&["up", "--no-build", "--wait", "--wait-timeout=90"]))
            .unwrap_or_else(|output| panic!("{output}\n{}", self.log()));
    }

    pub fn log(&self) -> String {
        run(&mut self.compose(&["logs", "--no-color"]))
    }

    pub fn container(&self, service: &str) -> String {
        run(&mut self.compose(&["ps", "--quiet", service]))
    }

    pub fn inspect(&self, service: &str) -> Value {
        serde_json::from_str::<Value>(&run(&mut docker(&["inspect", &self.container(service)]))).unwrap()[0].take()
    }

    /// Through Caddy, trusting only its local authority.
    pub fn client(&self) -> Client {
        let root = || {
            attempt(&mut self.compose(&["exec", "-T", "caddy", "cat", "/data/caddy/pki/authorities/local/root.crt"]))
        };
        eventually(|| root().is_ok());
        let client = Client::through(self.https_port, &root().unwrap(), "https://notes.localhost/mcp");
        eventually(|| client.post("ping", json!({})).send().is_ok_and(|response| response.status() == 401));
        client
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = attempt(&mut self.compose(&["down", "--volumes", "--rmi=local", "--timeout=1"]));
    }
}

/// Makes it private to a user who is not the default one.
pub fn give_away(path: &std::path::Path) {
    run(Command::new("chown").args(["--recursive", "1234:4321"]).arg(path));
    run(Command::new("chmod").arg("700").arg(path));
}
