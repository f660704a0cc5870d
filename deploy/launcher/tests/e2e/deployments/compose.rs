//! `compose.yaml`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use reqwest::Method;
use serde_json::json;

use super::docker::{Project, docker, give_away, image};
use super::{attempt, holds_a_stream_and_uploads_50_mb, run, sign_in};
use crate::support::{Client, Home, eventually};

#[test]
#[ignore = "needs Docker and root"]
fn a_home_server() {
    let home = Home::new(&[("Plan.md", "Plant the quince.\n"), ("Private/Diary.md", "quince")]);
    give_away(&home.path("vault"));
    let env = format!(
        "VAULT_PATH={}\nVAULT_UID=1234\nVAULT_GID=4321\nDOMAIN=notes.localhost\nDENY_PATHS=[\"Private\"]\nTZ=Asia/Tokyo",
        home.path("vault").display()
    );
    let project = Project::new("compose.yaml", &env, json!({}));
    project.up();
    let anyone = project.client();
    let token = sign_in(&anyone, &project.log());
    let client = anyone.with_token(&token);

    let append = json!({"filename": "Plan", "operation": "append", "content": "Done."});
    assert!(client.call("edit-note", append.clone()).unwrap()[1].ends_with("Change: 1"));
    assert_eq!(client.call("search-vault", json!({"query": "quince"})).unwrap(), ["Plan.md:1: Plant the quince."]);
    assert!(holds_a_stream_and_uploads_50_mb(&client) == fs::read(home.in_vault("big.bin")).unwrap());
    for file in ["Plan.md", "big.bin"].map(|name| home.in_vault(name).metadata().unwrap()) {
        assert_eq!((file.uid(), file.gid()), (1234, 4321));
    }
    assert_eq!(
        anyone.at(Method::GET, "https://notes.localhost/healthz/proxy").send().unwrap().text().unwrap(),
        "trusted"
    );
    assert!(run(&mut project.compose(&["exec", "-T", "vault", "vaultgate", "doctor"])).contains("Asia/Tokyo"));

    // What each process really sees.
    let [gateway, vault] = ["gateway", "vault"].map(|service| {
        let container = project.inspect(service);
        let (host, process) = (&container["HostConfig"], PathBuf::from(format!("/proc/{}", container["State"]["Pid"])));
        assert!(
            host["ReadonlyRootfs"] == true && host["PidsLimit"].as_u64() > Some(0) && host["Memory"].as_u64() > Some(0)
        );
        assert!(host["PortBindings"].as_object().is_none_or(|ports| ports.is_empty()));
        let status = fs::read_to_string(process.join("status")).unwrap();
        assert!(
            status.contains("CapBnd:\t0000000000000000")
                && status.contains("NoNewPrivs:\t1")
                && !status.contains("Uid:\t0"),
            "{status}"
        );
        process
    });
    let has_vault = |process: &PathBuf| {
        fs::read_to_string(process.join("mountinfo")).unwrap().contains(home.path("vault").to_str().unwrap())
    };
    assert_eq!([has_vault(&gateway), has_vault(&vault)], [false, true]);
    let has_network = |process: &PathBuf| fs::read_to_string(process.join("net/dev")).unwrap().contains("eth0");
    assert_eq!([has_network(&gateway), has_network(&vault)], [true, false]);
    let socket = vault.join("root/run/vaultgate/grpc").metadata().unwrap();
    assert_eq!((socket.mode() & 0o777, socket.gid()), (0o660, 10001));

    let as_root = attempt(&mut project.compose(&["run", "--rm", "--no-deps", "-T", "--user=0", "vault"]));
    assert!(as_root.unwrap_err().contains("does not run as root"));

    run(&mut project.compose(&["down"]));
    project.up();
    assert!(project.client().with_token(&token).call("edit-note", append).unwrap()[1].ends_with("Change: 3"));
    assert_eq!(run(&mut project.compose(&["exec", "-T", "gateway", "vaultgate", "user", "list"])), "owner\tfull");

    // Backup and restore, by the commands in docs/compose.md.
    let (history, accounts) = (home.path("history.tar"), home.path("accounts.tar"));
    let tar = |arguments: &[&str]| {
        project.compose(&[&["run", "--rm", "--no-deps", "-T", "--entrypoint", "tar", "vault"], arguments].concat())
    };
    run(&mut project.compose(&["stop"]));
    run(tar(&["-cC", "/state", "vault"]).stdout(fs::File::create(&history).unwrap()));
    run(project.compose(&["cp", "gateway:/state/gateway", "-"]).stdout(fs::File::create(&accounts).unwrap()));
    run(&mut project.compose(&["down", "--volumes"]));
    run(&mut project.compose(&["create", "--no-build"]));
    run(tar(&["-xC", "/state"]).stdin(fs::File::open(history).unwrap()));
    run(project.compose(&["cp", "-", "gateway:/state"]).stdin(fs::File::open(accounts).unwrap()));
    project.up();
    project.client().with_token(&token).call("undo-change", json!({"change": 3})).unwrap();
}

#[test]
#[ignore = "needs Docker and root"]
fn with_no_domain_and_a_vault_that_is_not_right() {
    let home = Home::new(&[]);
    give_away(&home.path("vault"));
    let env = format!("VAULT_PATH={}", home.path("vault").display());
    let project = Project::new("compose.yaml", &env, json!({}));
    let start = || attempt(&mut project.compose(&["up", "--no-build", "--detach"]));

    project.configure("");
    assert!(start().unwrap_err().contains("VAULT_PATH=~/Notes docker compose up"));
    project.configure(&env);
    start().unwrap();
    eventually(|| {
        project.log().contains("cannot open /vault: permission denied")
            && project.log().contains("VAULT_UID=1234 and VAULT_GID=4321")
    });
    run(std::process::Command::new("chmod").arg("755").arg(home.path("vault")));
    eventually(|| project.log().contains("cannot write /vault. It belongs to user 1234"));

    // Following the advice is enough.
    project.configure(&format!("{env}\nVAULT_UID=1234\nVAULT_GID=4321"));
    project.up();
    let anyone = Client::new(&format!("http://localhost:{}/mcp", project.local_port()), None);
    assert!(project.log().contains("  http://localhost:3002/account/setup?token="));
    eventually(|| anyone.post("ping", json!({})).send().is_ok_and(|response| response.status() == 401));

    // Last, since an `up` that fails while it makes the network may leave two.
    project.configure(&format!("{env}-misspelt"));
    assert!(start().unwrap_err().contains("does not exist") && !home.path("vault-misspelt").exists());
}

#[test]
#[ignore = "needs Docker"]
fn the_graphify_image_runs_it() {
    let image = image("vault-graphify");
    let output = attempt(&mut docker(&[
        "run",
        "--rm",
        "--read-only",
        "--network=none",
        "--entrypoint=graphify",
        &image,
        "--version",
    ]));
    assert!(output.as_ref().unwrap().contains("0.9.113"), "{output:?}");
}
