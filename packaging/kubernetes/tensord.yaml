# Three replicas, with TLS and bearer tokens. They need two secrets:
#   kubectl create secret tls tensord-tls --cert=server.pem --key=server.key
#   kubectl create secret generic tensord-tokens --from-file=tokens
# The certificate must be for the name that clients call, such as tensord.default.svc. After a change
# to a secret or to the config, restart the pods, or keep their resident tensors with a reload:
#   kubectl exec POD -- sh -c 'kill -HUP 1'
apiVersion: v1
kind: ConfigMap
metadata:
  name: tensord
data:
  tensord.conf: |
    listen = 0.0.0.0:8001
    # For `kubectl exec POD -- tensorctl status`.
    listen = unix:/run/tensord/tensord.sock
    http = 0.0.0.0:8002
    tls-cert = /run/secrets/tls/tls.crt
    tls-key = /run/secrets/tls/tls.key
    tokens = /run/secrets/tokens/tokens
    models = /var/lib/tensord/models
    # A pod sees all of its node's processors, whatever its share of them.
    threads = 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: tensord}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tensord}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below sets TENSORD_* variables.
      enableServiceLinks: false
      # The pause before stopping, and then drain-seconds.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tensord
          # Your build of packaging/container/Containerfile. Add the models to it, or mount them.
          image: tensord:0.1.0
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: http, containerPort: 8002}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            # The daemon takes half of this as its budget for tensors.
            limits: {memory: 2Gi}
          # Kubernetes' gRPC probes cannot speak TLS.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Serves on while the pod's address leaves the DNS.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/tensord, readOnly: true}
            - {name: tls, mountPath: /run/secrets/tls, readOnly: true}
            - {name: tokens, mountPath: /run/secrets/tokens, readOnly: true}
            - {name: socket, mountPath: /run/tensord}
            - {name: cache, mountPath: /var/cache/tensord}
      volumes:
        - name: config
          configMap: {name: tensord}
        - name: tls
          secret: {secretName: tensord-tls, defaultMode: 0440}
        - name: tokens
          secret: {secretName: tensord-tokens, defaultMode: 0440}
        - name: socket
          emptyDir: {}
        - name: cache
          emptyDir: {}
---
# Headless: the name gives every ready pod's address, and clients spread their calls over them.
# A cluster IP would tie each client to one pod, since gRPC keeps its connection open.
apiVersion: v1
kind: Service
metadata:
  name: tensord
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tensord}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: http, port: 8002, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tensord
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tensord}
