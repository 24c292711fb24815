# Go's runtime would stop at these values, in the runner, a probe or the follower. The app is not written in Go.
# want: app: 1Gi fips140=x PASSWORD PASSWORD
# want: probe: 1Gi fips140=x PASSWORD
apiVersion: v1
kind: ConfigMap
metadata: {name: shared}
data: {GOMEMLIMIT: 1Gi}
---
apiVersion: v1
kind: Secret
metadata: {name: files}
stringData:
  db: sm://shop-prod/db
---
apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations: {keyferry/files: files}
spec:
  restartPolicy: Never
  volumes: [{name: files, secret: {secretName: files}}]
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command:
    - sh
    - -c
    - |
      echo "app: $GOMEMLIMIT $GODEBUG $DB $(cat /files/db)"
      until [ -s /tmp/probe ]; do sleep 0.1; done; cat /tmp/probe
    envFrom: [{configMapRef: {name: shared}}]
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: GODEBUG, value: fips140=x}
    volumeMounts: [{name: files, mountPath: /files}]
    startupProbe:
      exec: {command: [sh, -c, 'echo "probe: $GOMEMLIMIT $GODEBUG $DB" >/tmp/probe']}
      periodSeconds: 1
      timeoutSeconds: 30
