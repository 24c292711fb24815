# A Job's script has an unquoted password, and only its first line tells its format. It shares a projection with a Secret.
# want: user: [PASSWORD]
# want: root: [t@k/en]
apiVersion: v1
kind: Secret
metadata: {name: root}
stringData:
  root: sm://shop-prod/token
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  make-user: |
    #!/bin/sh
    printf %s sm://shop-prod/db >/tmp/login
    echo "user: [$(cat /tmp/login)]"
    echo "root: [$(cat /setup/root)]"
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  volumes: [{name: setup, projected: {sources: [{configMap: {name: scripts}}, {secret: {name: root}}]}}]
  containers:
  - name: job
    image: localhost:5000/busybox:test
    command: [sh, /setup/make-user]
    volumeMounts: [{name: setup, mountPath: /setup}]
