//! `vaultgate certs`: what the two hosts of a split deployment need to know each other.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use vaultgate_runtime::config::SERVER_NAME;

#[derive(clap::Args)]
pub struct Options {
    /// Where to put the folders `gateway` and `vault`, one for each host
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// The authority's key is thrown away, so nobody can make a third certificate. Nothing expires: on a server that is
/// left alone for years that would only be an outage, and running this again replaces all of it.
pub async fn run(Options { folder }: Options) -> Result<()> {
    // Neither can pose as the other.
    let hosts = [
        ("gateway", "vaultgate-gateway", ExtendedKeyUsagePurpose::ClientAuth),
        ("vault", SERVER_NAME, ExtendedKeyUsagePurpose::ServerAuth),
    ];
    for (host, ..) in hosts.iter() {
        ensure!(
            !folder.join(host).exists(),
            "{} exists. Remove it, or choose another folder",
            folder.join(host).display()
        );
    }
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "vaultgate link");
    (params.is_ca, params.key_usages) =
        (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

    for (host, name, purpose) in hosts {
        let (mut params, key) = (CertificateParams::new([name.to_owned()])?, KeyPair::generate()?);
        params.distinguished_name.push(DnType::CommonName, name);
        (params.extended_key_usages, params.use_authority_key_identifier_extension) = (vec![purpose], true);
        let files = [
            ("ca.pem", authority.pem(), 0o644),
            ("cert.pem", params.signed_by(&key, &authority)?.pem(), 0o644),
            ("key.pem", key.serialize_pem(), 0o600),
        ];
        let folder = folder.join(host);
        write(&folder, &files).with_context(|| format!("cannot write in {}", folder.display()))?;
    }
    let folder = folder.display();
    Ok(writeln!(
        std::io::stdout(),
        "Move {folder}/gateway to the gateway's host, and {folder}/vault to the vault's. Keep each key.pem private."
    )?)
}

fn write(folder: &Path, files: &[(&str, String, u32)]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    files.iter().try_for_each(|(name, pem, mode)| {
        OpenOptions::new().write(true).create_new(true).mode(*mode).open(folder.join(name))?.write_all(pem.as_bytes())
    })
}
