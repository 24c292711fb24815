# Generated from deploy/chart by make generate, which overwrites the lines below.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keyferry
  labels: {app.kubernetes.io/name: keyferry}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: keyferry}
  template:
    metadata:
      labels: {app.kubernetes.io/name: keyferry}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      automountServiceAccountToken: false
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: keyferry}
      containers:
      - name: webhook
        image: keyferry-image
        env:
        - {name: "KEYFERRY_RUNNER_IMAGE", value: keyferry-image}
        - {name: "KEYFERRY_TLS_CERT_FILE", value: "/tls/tls.crt"}
        - {name: "KEYFERRY_TLS_KEY_FILE", value: "/tls/tls.key"}
        - {name: "KEYFERRY_WEBHOOK_IMAGE", value: keyferry-image}
        - {name: "PORT", value: "10250"}
        ports:
        - {name: https, containerPort: 10250}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /health}
          periodSeconds: 5
        resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: "keyferry-tls"}
