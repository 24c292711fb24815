# Format 8. Do not edit.
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  annotations:
    want-app: |
      pw
    want-hooks: |
      pw
spec:
  containers:
  - name: web
    image: registry.example.com/app
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --format=8, --account=shop/default, --trusted=-/data, --, sh, -c, 'echo "$DB"; echo up >&2; exec sleep 600']
    env:
    - {name: DB, value: sm://shop-prod/db}
    lifecycle:
      postStart: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --gate, --]}}
      preStop: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --no-wait, --, sh, -c, 'echo "$DB"']}}
    volumeMounts:
    - {name: data, mountPath: /data}
    - {name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: web}
  volumes:
  - {name: data, emptyDir: {}}
  - {name: keyferry-bin, image: {reference: "example.com/keyferry:8"}}
  - {name: keyferry-run, emptyDir: {medium: Memory}}
