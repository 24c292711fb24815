apiVersion: apps/v1
kind: Deployment
metadata:
  name: keyferry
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
      automountServiceAccountToken: false
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: keyferry}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: webhook
        image: keyferry-image
        env:
        - {name: KEYFERRY_RUNNER_IMAGE, value: keyferry-image}
        - {name: KEYFERRY_TLS_CERT_FILE, value: /tls/tls.crt}
        - {name: KEYFERRY_TLS_KEY_FILE, value: /tls/tls.key}
        # A private GKE cluster's firewall lets the control plane reach only 443 and this port.
        - {name: PORT, value: "10250"}
        # With this, Pods get the runner image that was built with keyferry-image.
        - {name: KEYFERRY_WEBHOOK_IMAGE, value: keyferry-image}
        ports:
        - {name: https, containerPort: 10250}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /health}
          periodSeconds: 5
        resources:
          requests: {cpu: 50m, memory: 64Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: keyferry-tls}
