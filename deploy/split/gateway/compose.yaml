# The host that faces the internet. docs/split.md has the steps.

services:
  caddy:
    image: ${CADDY_IMAGE:-caddy:2}
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    cap_add: [NET_BIND_SERVICE]
    ports: ["${HTTP_PORT:-80}:80", "${HTTPS_PORT:-443}:443"]
    environment:
      SITE: ${DOMAIN:?set it to the public name of this host}
    volumes:
      - ../../proxies/Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data
    tmpfs: [/config]

  gateway:
    build: { context: ../../.., dockerfile: deploy/docker/Dockerfile, target: gateway }
    # As the owner of the key.
    user: "${GATEWAY_UID:-1000}:10001"
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 128
    mem_limit: 1g
    environment:
      VAULTGATE_AUTH_MODE: builtin
      VAULTGATE_MCP_BASE_URL: ${DOMAIN}
      VAULTGATE_LISTEN_HOST: 0.0.0.0
      VAULTGATE_TRUSTED_PROXIES: '["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]'
      VAULTGATE_VAULT_SERVICES: >-
        [{"address": "${VAULT_HOST:?set it to the name or address of the host with the vault}:3003",
          "tls": {"ca": "/certs/ca.pem", "cert": "/certs/cert.pem", "key": "/certs/key.pem"}}]
    volumes:
      - ${CERTS:-../certs}/gateway:/certs:ro
      - state:/state
    healthcheck:
      test: [CMD, vaultgate, health, gateway]

volumes:
  caddy:
  state:
