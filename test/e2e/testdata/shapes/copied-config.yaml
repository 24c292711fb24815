# Only an init container mounts the Secret. The app reads what that has copied to an emptyDir.
# want: login(password="p@ss \"w0rd\" $(HOME) $$ sm://shop-prod/user")
apiVersion: v1
kind: Secret
metadata: {name: conf}
stringData:
  settings.py: |
    login(password="sm://shop-prod/db")
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1001, fsGroup: 1001}
  volumes: [{name: conf, secret: {secretName: conf}}, {name: work, emptyDir: {}}]
  initContainers:
  - name: copy
    image: localhost:5000/busybox:test
    command: [cp, /conf/settings.py, /work]
    volumeMounts: [{name: conf, mountPath: /conf}, {name: work, mountPath: /work}]
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [cat, /work/settings.py]
    volumeMounts: [{name: work, mountPath: /work}]
