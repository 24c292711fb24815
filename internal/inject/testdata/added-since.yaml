# Wrapped by another release. Other webhooks then wrapped our wrapper and put an init container first.
spec:
  volumes:
  - {name: keyferry-bin, emptyDir: {}}
  - {name: keyferry-run, emptyDir: {medium: Memory}}
  initContainers:
  - {name: added, command: [/added], env: [{name: DB, value: sm://shop-prod/db}]}
  - name: keyferry-install
    image: example.com/keyferry:0
    command: [/keyferry-runner, install, /keyferry/bin]
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}]
    later: 1
  containers:
  - name: web
    command: [/await]
    args: [--, /keyferry/bin/keyferry-runner, exec, --container=web, --format=9, --, /app]
    env: [{name: DB, value: sm://shop-prod/db}]
    volumeMounts: &mounts [{name: keyferry-bin, mountPath: /keyferry/bin}]
  - name: newer
    command: [/keyferry/bin/keyferry-runner, exec, --later=1, --, /app]
    env: [{name: DB, value: sm://shop-prod/db}]
    volumeMounts: *mounts
