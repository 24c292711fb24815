# Format 9. Do not edit.
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {keyferry/resolved: "true"}
  annotations:
    mounted-file: |
      password sm://shop-prod/db
    want-app: |
      password pw
spec:
  containers:
  - name: web
    image: registry.example.com/app
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --format=9, --account=shop/default, --declared=, --trusted=/etc/app.conf, '--copy=/etc/app.conf,app.conf', --, sh, -c, 'cat keyferry/run/copy-0; echo up >&2; exec sleep 600']
    startupProbe: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --gate, --]}, failureThreshold: 2147483647, periodSeconds: 1, timeoutSeconds: 60}
    volumeMounts:
    - {name: conf, mountPath: /keyferry/src/0, subPath: app.conf}
    - {name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: web}
    - {name: keyferry-run, mountPath: /etc/app.conf, subPath: web/copy-0, readOnly: true}
  - name: side
    image: registry.example.com/app
    command: [/keyferry/bin/keyferry-runner, exec, --container=side, --format=9, --account=shop/default, --declared=, --trusted=/etc/app.conf, '--copy=/etc/app.conf,app.conf', --, /side]
    lifecycle: {postStart: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --gate, --]}}}
    volumeMounts:
    - {name: conf, mountPath: /keyferry/src/0, subPath: app.conf}
    - {name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: side}
    - {name: keyferry-run, mountPath: /etc/app.conf, subPath: side/copy-0, readOnly: true}
  volumes:
  - {name: conf, configMap: {name: app}}
  - {name: keyferry-bin, image: {reference: "example.com/keyferry:9"}}
  - {name: keyferry-run, emptyDir: {medium: Memory}}
  initContainers:
  - name: keyferry-files-web
    image: registry.example.com/app
    command: [/keyferry/bin/keyferry-runner, prepare, copy-0, --for=side, copy-0]
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - {name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: web}
    - {name: conf, mountPath: /keyferry/src/0, subPath: app.conf, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/for/side/keyferry/run, subPath: side}
    - {name: conf, mountPath: /keyferry/for/side/keyferry/src/0, subPath: app.conf, readOnly: true}
