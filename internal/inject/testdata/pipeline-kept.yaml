metadata:
  labels: {workflows.argoproj.io/workflow: build}
  annotations: {keyferry/env: DB}
spec:
  containers:
  - name: without-only
    command: [argoexec, emissary, --, /keyferry/bin/keyferry-runner, exec, --container=main, --, /app]
    env: [&db {name: DB, value: sm://shop-prod/db}, &title {name: TITLE, value: sm://shop-prod/key}]
    volumeMounts: &mounts [{name: keyferry-bin, mountPath: /keyferry/bin}]
  - name: added-since
    command: [argoexec, emissary, --, /keyferry/bin/keyferry-runner, exec, --container=main, --declared=DB, --only=DB, --, /app]
    env: [*db, *title]
    volumeMounts: *mounts
  - name: safe
    command: [argoexec, emissary, --, /keyferry/bin/keyferry-runner, exec, --container=main, "--declared=DB,TITLE", --only=DB, --, /app]
    env: [*db, *title, {name: ARGO_TEMPLATE, value: "$(sm://shop-prod/key)"}]
    volumeMounts: *mounts
  volumes: [{name: keyferry-bin, emptyDir: {}}]
