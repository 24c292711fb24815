# The template has percent-encoded a bare reference, for a variable and for a file. Neither is in a Secret.
# want: variable: redis://:t%40k%2Fen@cache:6379/0?timeout=30
# want: queue: "redis://:t%40k%2Fen@cache:6379/1"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  CACHE_URL: redis://:sm%3A%2F%2Fshop-prod%2Ftoken@cache:6379/0?timeout=30
---
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data:
  worker.yml: |
    queue: "redis://:sm%3A%2F%2Fshop-prod%2Ftoken@cache:6379/1"
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  volumes: [{name: conf, configMap: {name: conf}}]
  containers:
  - name: worker
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "variable: $CACHE_URL"; cat /etc/worker.yml']
    envFrom: [{configMapRef: {name: settings}}]
    volumeMounts: [{name: conf, mountPath: /etc/worker.yml, subPath: worker.yml}]
