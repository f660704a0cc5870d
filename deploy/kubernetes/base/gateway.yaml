apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  # The built-in accounts are one SQLite file. ../replicas runs several gateways without them.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: vaultgate-gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/name: vaultgate-gateway }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: vaultgate-gateway
          args: [gateway]
          env:
            - { name: CONFIG_PATH, value: /config/config.json }
            - { name: TZ, value: UTC }
          ports:
            - { name: http, containerPort: 3002 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 1Gi }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: state, mountPath: /state }
      volumes:
        - name: config
          configMap: { name: gateway-config }
        - name: certs
          secret: { secretName: gateway-certs, defaultMode: 0440 }
        - name: state
          persistentVolumeClaim: { claimName: gateway-state }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app.kubernetes.io/name: vaultgate-gateway }
  ports:
    - { name: http, port: 3002, targetPort: http }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gateway-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
