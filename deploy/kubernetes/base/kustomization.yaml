# docs/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vaultgate
resources: [namespace.yaml, gateway.yaml, vault.yaml, network.yaml]

images:
  - { name: vaultgate-gateway, newName: registry.example/vaultgate-gateway, newTag: 0.1.0 }
  - { name: vaultgate-vault, newName: registry.example/vaultgate-vault, newTag: 0.1.0 }

configMapGenerator:
  - { name: gateway-config, files: [config.json=gateway.json] }
  - { name: vault-config, files: [config.json=vault.json] }

# From `vaultgate certs deploy/kubernetes/base/certs`.
secretGenerator:
  - { name: gateway-certs, files: [certs/gateway/ca.pem, certs/gateway/cert.pem, certs/gateway/key.pem] }
  - { name: vault-certs, files: [certs/vault/ca.pem, certs/vault/cert.pem, certs/vault/key.pem] }
