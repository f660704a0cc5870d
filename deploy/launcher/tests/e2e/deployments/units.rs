//! The files for systemd and launchd. Neither runs here, so their own checkers and our config reader judge them.

use std::fs;
use std::process::Command;

use vaultgate_runtime::config::Source;

use super::run;
use crate::support::{Home, repository};

#[test]
#[ignore = "needs systemd"]
fn systemd_accepts_the_units() {
    let (home, folder) = (Home::new(&[]), repository().join("deploy/systemd"));
    for unit in ["vaultgate-gateway.service", "vaultgate-vault.service"] {
        home.write(
            unit,
            fs::read_to_string(folder.join(unit))
                .unwrap()
                .replace("/usr/local/bin/vaultgate", env!("CARGO_BIN_EXE_vaultgate")),
        );
        // It only warns of a misspelt key.
        assert_eq!(run(Command::new("systemd-analyze").arg("verify").arg(home.in_vault(unit))), "");
        run(Command::new("systemd-analyze")
            .args(["security", "--offline=true", "--threshold=25"])
            .arg(home.in_vault(unit)));
    }
    fs::create_dir(home.path("etc")).unwrap();
    for (program, arguments) in [("sysusers", &[][..]), ("tmpfiles", &["--create"])] {
        run(Command::new(format!("systemd-{program}"))
            .arg("--root")
            .arg(home.path(""))
            .args(arguments)
            .arg(folder.join(format!("{program}.conf"))));
    }
    assert!(home.path("run/vaultgate").is_dir());

    let load = |name: &str| Source { file: Some(folder.join(name)), ..Source::default() }.load().unwrap();
    assert_eq!(load("gateway.json").links().unwrap(), [load("vault.json").service.listen.unwrap()]);
}

#[test]
#[ignore = "needs Python"]
fn the_plists_parse() {
    for service in ["gateway", "vault"] {
        let read = "import plistlib, sys; print(plistlib.load(open(sys.argv[1], 'rb'))['ProgramArguments'][2])";
        let command = run(Command::new("python3")
            .args(["-c", read])
            .arg(repository().join(format!("deploy/launchd/vaultgate.{service}.plist"))));
        assert!(command.starts_with(&format!("exec vaultgate {service} >>")));
    }
}
