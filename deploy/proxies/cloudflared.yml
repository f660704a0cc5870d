# For ~/.cloudflared/config.yml, after `cloudflared tunnel create vaultgate`.
tunnel: vaultgate
ingress:
  - hostname: notes.example
    service: http://127.0.0.1:3002
  - service: http_status:404
