//! Which addresses a download may reach. An agent chooses the URL, so by default nothing on a private network.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use vaultgate_proto::{Error, ErrorCode, Result};

/// Private, local, reserved and multicast ranges, and those that can carry an IPv4 address inside.
const NOT_PUBLIC: &str = "\
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/4 240.0.0.0/4 \
    ::/96 ::ffff:0:0:0/96 64:ff9b::/96 64:ff9b:1::/48 100::/64 2001::/32 2001:db8::/32 2002::/16 3fff::/20 \
    fc00::/7 fe80::/10 fec0::/10 ff00::/8";

static REFUSED: LazyLock<Vec<IpNet>> = LazyLock::new(|| NOT_PUBLIC.split(' ').flat_map(str::parse).collect());

/// It is the HTTP client's resolver, so the connection goes to an address that was checked.
#[derive(Clone)]
pub struct Guard {
    pub also_allowed: Arc<[IpNet]>,
}

impl Guard {
    pub fn check(&self, address: IpAddr) -> Result<()> {
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address.to_canonical()));
        if is_in(&REFUSED) && !is_in(&self.also_allowed) {
            let advice = "Only public addresses can be fetched; fetch-file also reaches those in fetchAllowAddresses";
            return Err(Error::invalid(format!("URL resolves to a disallowed address. {advice}")));
        }
        Ok(())
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let unknown = |_| Error::new(ErrorCode::NotFound, format!("Could not resolve hostname {}", name.as_str()));
            let addresses: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await.map_err(unknown)?.collect();
            addresses.iter().try_for_each(|address| guard.check(address.ip()))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(also: &[&str], address: &str) -> bool {
        Guard { also_allowed: also.iter().map(|range| range.parse().unwrap()).collect() }
            .check(address.parse().unwrap())
            .is_ok()
    }

    /// The first and last address of each range, written out so that a slip in the list above shows.
    #[test]
    fn every_range_is_refused_from_end_to_end() {
        let ends = "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.0 127.255.255.255 \
            169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.0 192.0.0.255 192.0.2.0 192.0.2.255 \
            192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.0 198.51.100.255 203.0.113.0 203.0.113.255 \
            224.0.0.0 239.255.255.255 240.0.0.0 255.255.255.255";
        for address in ends.split(' ') {
            assert!(!allows(&[], address) && !allows(&[], &format!("::ffff:{address}")), "{address}");
        }
        let ends = ":: ::1 ::ffff:ffff ::ffff:0:808:808 64:ff9b:: 64:ff9b::ffff:ffff 64:ff9b:1:: 64:ff9b:1:ffff:: 100:: 100::ffff:0:0:0 \
            2001:: 2001:0:ffff:: 2001:db8:: 2001:db8:ffff:: 2002:: 2002:ffff:: 3fff:: 3fff:fff:: fc00:: fdff:: fe80:: febf:: \
            fec0:: feff:: ff00:: ffff::";
        ends.split(' ').for_each(|address| assert!(!allows(&[], address), "{address}"));
    }

    #[test]
    fn their_public_neighbours_are_allowed() {
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 \
            169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.0.3.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 \
            198.51.101.0 203.0.114.0 223.255.255.255 ::ffff:1.0.0.0 2001:db9:: 2003:: 2600:: 3fff:1000::";
        public.split(' ').for_each(|address| assert!(allows(&[], address), "{address}"));
    }

    #[test]
    fn the_config_opens_only_what_it_names() {
        assert!(allows(&["192.168.1.8/29"], "192.168.1.9") && allows(&["192.168.1.8/29"], "::ffff:192.168.1.9"));
        assert!(!allows(&["192.168.1.8/29"], "192.168.1.1"));
    }
}
