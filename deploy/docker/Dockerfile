# Targets: gateway, vault and vault-graphify. The context is the repository's root.

ARG RUST_IMAGE=rust:1-trixie
# It needs glibc, the certificate authorities and the time zones, but no shell.
ARG GATEWAY_BASE=gcr.io/distroless/cc-debian13
ARG VAULT_BASE=debian:trixie-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
# A new volume takes the owner and mode of its folder in the image. These are open to the group that both services
# are in, so that either can run as any user.
RUN cargo build --release --locked --bin vaultgate --target-dir /target \
 && install -D /target/release/vaultgate /image/usr/local/bin/vaultgate \
 && install -d -g 10001 -m 770 /image/state /image/run/vaultgate

FROM ${GATEWAY_BASE} AS gateway
COPY --from=build /image /
ENV VAULTGATE_STATE_DIR=/state
USER 10001:10001
EXPOSE 3002
ENTRYPOINT ["vaultgate"]
CMD ["gateway"]

FROM ${VAULT_BASE} AS vault
RUN apt-get update && apt-get install --yes --no-install-recommends git tzdata && rm -r /var/lib/apt/lists
COPY --from=build /image /
ENV VAULTGATE_STATE_DIR=/state IN_VAULTGATE_IMAGE=1
USER 1000:10001
ENTRYPOINT ["vaultgate"]
CMD ["vault"]

FROM vault AS vault-graphify
USER 0
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3-venv && rm -r /var/lib/apt/lists \
 && python3 -m venv /opt/graphify \
 && /opt/graphify/bin/pip install --no-cache-dir graphifyy==0.9.113 \
 && ln -s /opt/graphify/bin/graphify /usr/local/bin/
USER 1000:10001
