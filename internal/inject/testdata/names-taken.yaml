# The author's own things have our names.
spec:
  volumes:
  - {name: keyferry-bin, emptyDir: {}}
  - {name: keyferry-run, configMap: {name: c}}
  initContainers:
  - {name: keyferry-install, command: [/mine], volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}]}
  containers:
  - name: web
    command: [/keyferry/bin/keyferry-runner, exec, --, /app]
    env: [{name: DB, value: sm://shop-prod/db}]
    volumeMounts:
    - {name: keyferry-bin, mountPath: /keyferry/bin}
    - {name: keyferry-run, mountPath: /keyferry/}
