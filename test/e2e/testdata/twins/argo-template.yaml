# Argo copies ARGO_TEMPLATE into a file that all can read. It is left alone even where all else is resolved.
# want: literal: PASSWORD ["$(sm://shop-prod/signing-key)"]
# want: key: PASSWORD ["$(sm://shop-prod/signing-key)", "sm://shop-prod/signing-key"]
# want: mount: PASSWORD ["$(sm://shop-prod/signing-key)", "sm://shop-prod/signing-key"]
apiVersion: v1
kind: ConfigMap
metadata: {name: template}
data:
  ARGO_TEMPLATE: '["$(sm://shop-prod/signing-key)", "sm://shop-prod/signing-key"]'
  db: sm://shop-prod/db
---
apiVersion: v1
kind: Pod
metadata:
  name: app
  labels: {workflows.argoproj.io/workflow: build}
  annotations: {keyferry/env: "*", keyferry/files: template}
spec:
  restartPolicy: Never
  volumes: [{name: template, configMap: {name: template}}]
  initContainers:
  - name: literal
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "literal: $DB $ARGO_TEMPLATE"']
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: ARGO_TEMPLATE, value: '["$(sm://shop-prod/signing-key)"]'}
  containers:
  - name: key
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "key: $DB $ARGO_TEMPLATE"']
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: ARGO_TEMPLATE, valueFrom: {configMapKeyRef: {name: template, key: ARGO_TEMPLATE}}}
  - name: mount
    image: localhost:5000/busybox:test
    command: [sh, -c, 'cd /argo/config; echo "mount: `cat db` `cat ARGO_TEMPLATE`"']
    volumeMounts: [{name: template, mountPath: /argo/config}]
