//! Installing without a checkout, and the archives of a release.

use std::path::Path;
use std::process::Command;

use super::run;
use crate::clients::token_of;
use crate::support::{Client, Home, Process, repository};

/// Outside the checkout. Both installs share one build folder, and neither optimises.
fn installs_and_runs_the_demo(home: &Home, arguments: &[&str]) {
    let mut cargo = Command::new("cargo");
    cargo
        .args(["install", "--debug", "--root=.", "--config=profile.dev.debug=false"])
        .args(arguments)
        .current_dir(home.path(""));
    run(cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install")));

    let mut demo = Command::new(home.path("bin/vaultgate"));
    demo.args(["up", "--demo", "--port", &home.port.to_string()])
        .env_clear()
        .env("HOME", home.path(""))
        .env("TMPDIR", home.path(""));
    let server = Process::spawn(demo);
    let hits = Client::connect(&home.url(), Some(&token_of(&server)))
        .call("search-notes", serde_json::json!({"query": "watering"}));
    assert!(hits.unwrap()[0].starts_with("Garden/Tomatoes.md"));
}

#[test]
#[ignore = "builds for minutes"]
fn from_git_and_from_the_packages() {
    let checkout = format!("file://{}", repository().canonicalize().unwrap().display());
    installs_and_runs_the_demo(&Home::new(&[]), &["--locked", "--git", &checkout, "vaultgate"]);

    let home = Home::new(&[]);
    run(Command::new("cargo")
        .args(["package", "--workspace", "--no-verify", "--allow-dirty", "--target-dir"])
        .arg(home.path(""))
        .current_dir(repository()));
    let [launcher, siblings @ ..] = ["", "-gateway", "-proto", "-runtime", "-shim", "-vault"].map(|suffix| {
        let package = format!("vaultgate{suffix}-{}", env!("CARGO_PKG_VERSION"));
        run(Command::new("tar").args(["-xmf", &format!("package/{package}.crate")]).current_dir(home.path("")));
        if suffix.is_empty() {
            format!("--path={package}")
        } else {
            format!("--config=patch.crates-io.vaultgate{suffix}.path='{package}'")
        }
    });
    installs_and_runs_the_demo(&home, &siblings.iter().chain([&launcher]).map(String::as_str).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs zip"]
fn the_plugin_and_each_skill_are_packed() {
    let home = Home::new(&[]);
    run(Command::new(repository().join("deploy/plugin/pack.sh")).arg(home.path("vault")));
    let listing = |archive: &str| run(Command::new("zip").arg("--show-files").arg(home.in_vault(archive)));
    assert!(
        [" .claude-plugin/plugin.json", " skills/read-file/SKILL.md"]
            .iter()
            .all(|path| listing("vaultgate.plugin").contains(path))
    );
    assert!(listing("upload-file.skill").contains(" upload-file/scripts/upload-file.sh") && home.files().len() == 4);
}
