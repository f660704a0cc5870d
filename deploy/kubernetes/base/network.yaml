apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gateway
  # For controllers that know these. Any other must not buffer, and must take a body of uploadMaxBytes.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    nginx.ingress.kubernetes.io/proxy-next-upstream: "off"
    nginx.ingress.kubernetes.io/enable-access-log: "false"
spec:
  tls:
    - { hosts: [notes.example], secretName: public-tls }
  rules:
    - host: notes.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: gateway, port: { name: http } }
---
# The vault service hears only the gateway, and can call nobody.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vault
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: vaultgate-vault }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: vaultgate-gateway }
      ports: [{ port: 3003 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: vaultgate-gateway }
  policyTypes: [Ingress, Egress]
  ingress:
    # Add a `from` for your ingress controller: any other pod could forge a caller's address.
    - ports: [{ port: 3002 }]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: vaultgate-vault }
      ports: [{ port: 3003 }]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    # For fetch-file, clients' metadata and a provider's keys.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: { cidr: "2000::/3" }
      ports: [{ port: 80 }, { port: 443 }]
