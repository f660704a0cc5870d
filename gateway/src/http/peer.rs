//! Where a request comes from. Forwarding headers count only when a trusted proxy sends them.

use std::net::IpAddr;
use std::sync::Once;

use axum::http::HeaderMap;
use axum::http::header::HOST;
use ipnet::IpNet;

use super::header;
use crate::audit::Context;

pub const FORWARDED_FOR: &str = "x-forwarded-for";
const FORWARDED_HOST: &str = "x-forwarded-host";

pub fn context(peer: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> Context {
    let peer = peer.to_canonical();
    let is_trusted = |address: &IpAddr| is_in(trusted, *address);
    let mut host = header(headers, HOST).unwrap_or_default();
    let mut address = Some(peer);

    if is_trusted(&peer) {
        host = entries(headers, FORWARDED_HOST).next_back().unwrap_or(host);
        // Each proxy adds its peer on the right, so all that is left of the first stranger is that stranger's word.
        for entry in entries(headers, FORWARDED_FOR).rev() {
            address = entry.parse().ok().map(|address: IpAddr| address.to_canonical());
            if !address.as_ref().is_some_and(is_trusted) {
                break;
            }
        }
    } else if headers.contains_key(FORWARDED_FOR) {
        static HINT: Once = Once::new();
        HINT.call_once(|| {
            tracing::warn!("X-Forwarded-For from {peer} is ignored. If that is your proxy, add it to trustedProxies")
        });
    }
    Context { address, host: host.to_owned(), ..Context::default() }
}

pub fn is_in(ranges: &[IpNet], address: IpAddr) -> bool {
    ranges.iter().any(|range| range.contains(&address))
}

fn entries<'a>(headers: &'a HeaderMap, name: &str) -> impl DoubleEndedIterator<Item = &'a str> {
    headers.get_all(name).into_iter().flat_map(|value| value.to_str().unwrap_or_default().split(',')).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(peer: &str, forwarded: &[&str]) -> String {
        let headers = forwarded.iter().map(|value| (FORWARDED_FOR.parse().unwrap(), value.parse().unwrap())).collect();
        let address = context(peer.parse().unwrap(), &headers, &["10.0.0.0/8".parse().unwrap()]).address;
        address.map_or("unknown".into(), |address| address.to_string())
    }

    #[test]
    fn a_stranger_cannot_choose_its_address() {
        assert_eq!(caller("192.0.2.1", &["198.51.100.7"]), "192.0.2.1");
        assert_eq!(caller("10.0.0.1", &["198.51.100.7, 192.0.2.1, 10.0.0.2"]), "192.0.2.1");
        assert_eq!(caller("10.0.0.1", &["junk", "192.0.2.1"]), "192.0.2.1");
    }

    #[test]
    fn odd_chains_have_an_answer() {
        assert_eq!(caller("::ffff:10.0.0.1", &["::ffff:192.0.2.1"]), "192.0.2.1");
        assert_eq!(caller("10.0.0.1", &["10.0.0.3, 10.0.0.2"]), "10.0.0.3");
        assert_eq!(caller("10.0.0.1", &[]), "10.0.0.1");
        assert_eq!(caller("10.0.0.1", &["192.0.2.1:4000"]), "unknown");
    }
}
