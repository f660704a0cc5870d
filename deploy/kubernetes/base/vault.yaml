apiVersion: apps/v1
kind: Deployment
metadata:
  name: vault
spec:
  # A vault has one writer.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: vaultgate-vault }
  template:
    metadata:
      labels: { app.kubernetes.io/name: vaultgate-vault }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: vault
          image: vaultgate-vault
          args: [vault]
          env:
            - { name: CONFIG_PATH, value: /config/config.json }
            - { name: TZ, value: UTC }
          ports:
            - { name: grpc, containerPort: 3003 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 2Gi }
          # The kubelet's own gRPC probe has no client certificate.
          livenessProbe:
            exec: { command: [vaultgate, health, vault, --live] }
            timeoutSeconds: 15
            periodSeconds: 30
          readinessProbe:
            exec: { command: [vaultgate, health, vault] }
            timeoutSeconds: 15
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: state, mountPath: /state }
            - { name: notes, mountPath: /vault }
      volumes:
        - name: config
          configMap: { name: vault-config }
        - name: certs
          secret: { secretName: vault-certs, defaultMode: 0440 }
        - name: state
          persistentVolumeClaim: { claimName: vault-state }
        - name: notes
          persistentVolumeClaim: { claimName: notes }
---
apiVersion: v1
kind: Service
metadata:
  name: vault
spec:
  selector: { app.kubernetes.io/name: vaultgate-vault }
  ports:
    - { name: grpc, port: 3003, targetPort: grpc }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: vault-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
# Replace this with the claim that your sync tool writes to.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: notes
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
