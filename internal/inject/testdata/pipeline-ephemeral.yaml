metadata:
  labels: {tekton.dev/taskRun: build}
  annotations: {keyferry/env: DB}
spec:
  initContainers:
  - name: keyferry-install
    command: [/keyferry-runner, install, /keyferry/bin]
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}]
  containers: [{name: step, command: [/app]}]
  ephemeralContainers:
  - {name: running, command: [sh]}
  - {name: added, command: [sh], env: [{name: DB, value: sm://shop-prod/db}, {name: TITLE, value: sm://shop-prod/key}]}
