metadata:
  annotations: {keyferry/wrap: "*"}
spec:
  initContainers:
  - name: keyferry-install
    command: [/keyferry-runner, install, /keyferry/bin]
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}]
  containers:
  - {name: web, command: [/app], env: &env [{name: DB, value: sm://shop-prod/db}]}
  ephemeralContainers:
  - {name: running, command: [sh], env: *env}
  - {name: added, image: cmd, env: *env}
  - {name: plain, image: missing}
