#!/usr/bin/env bash
# Makes stand-ins for the public base images from Debian's packages, so that the tests need no image registry.
# usage: stand-ins.sh CACHE
set -euo pipefail
cd "$(dirname "$0")/.."
debian="${1:?}/debian.tar"

has() { docker image inspect "vaultgate-stand-in/$1" >/dev/null 2>&1; }
import() { docker import --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' "${@:2}" - "vaultgate-stand-in/$1"; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ ! -f "$debian" ]; then
    debootstrap --variant=minbase --include=ca-certificates,tzdata trixie "$scratch/debian" >/dev/null
    # The builds install packages as this machine does, so they must trust what it trusts.
    cp -R /usr/local/share/ca-certificates "$scratch/debian/usr/local/share"
    chroot "$scratch/debian" sh -c 'update-ca-certificates && apt-get clean'
    tar -cf "$debian.part" -C "$scratch/debian" .
    mv "$debian.part" "$debian"
fi
has debian || import debian --change 'ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt' <"$debian"

# Like distroless, it has libraries, authorities and time zones, but no program.
if ! has gateway-base; then
    mkdir "$scratch/bare"
    tar -xf "$debian" -C "$scratch/bare" --wildcards './lib*' './usr/lib64' './usr/lib/*-linux-gnu' ./etc/ssl/certs/ca-certificates.crt ./usr/share/zoneinfo
    tar -c -C "$scratch/bare" . | import gateway-base
fi

if ! has caddy; then
    docker build --quiet --network host --tag vaultgate-stand-in/caddy - <<'END'
FROM vaultgate-stand-in/debian
RUN apt-get update && apt-get install --yes --no-install-recommends caddy
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/config
CMD ["caddy", "run", "--config", "/etc/caddy/Caddyfile", "--adapter", "caddyfile"]
END
fi

# This machine's Rust, since Debian's is too old. It does not optimise, which would add minutes and test nothing.
if ! has rust; then
    mkdir "$scratch/rust"
    cp -R "$(rustc --print sysroot)"/{bin,lib} "$scratch/rust"
    cat >"$scratch/rust/Dockerfile" <<'END'
FROM vaultgate-stand-in/debian
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
COPY . /usr/local
ENV RUSTFLAGS=-Copt-level=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
END
    docker build --quiet --network host --tag vaultgate-stand-in/rust "$scratch/rust"
fi

# The same with the dependencies built, so that a change to our own code rebuilds only that.
lock=$(cat Cargo.lock Cargo.toml | sha256sum | cut -c1-12)
if ! has "rust-warm:$lock"; then
    from=$(has rust-warm && echo rust-warm || echo rust)
    docker build --quiet --network host --file deploy/docker/Dockerfile --target build \
        --build-arg "RUST_IMAGE=vaultgate-stand-in/$from" --tag "vaultgate-stand-in/rust-warm:$lock" .
    # Without the source, or a file that is deleted later would linger there.
    docker build --quiet --tag vaultgate-stand-in/rust-warm - <<END
FROM vaultgate-stand-in/rust
COPY --from=vaultgate-stand-in/rust-warm:$lock /root/.cargo /root/.cargo
COPY --from=vaultgate-stand-in/rust-warm:$lock /target /target
END
fi
