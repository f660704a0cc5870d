# Several gateways behind your identity provider. They keep nothing, so any of them can answer any request.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vaultgate
resources: [../base]

configMapGenerator:
  - { name: gateway-config, behavior: replace, files: [config.json=gateway.json] }

patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: gateway
      spec:
        replicas: 2
        strategy: { type: RollingUpdate }
        template:
          spec:
            volumes:
              - name: state
                persistentVolumeClaim: null
                emptyDir: {}
  - patch: |-
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: gateway-state
