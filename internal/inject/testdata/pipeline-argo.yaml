metadata:
  labels: {workflows.argoproj.io/workflow: build}
  annotations: {keyferry/env: "*", keyferry/wrap: auto}
spec:
  initContainers:
  - name: init
    command: [argoexec, init]
    env: [{name: ARGO_TEMPLATE, valueFrom: {configMapKeyRef: {name: build, key: ARGO_TEMPLATE}}}]
  containers:
  - name: wait
    command: [argoexec, wait]
    env: [&template {name: ARGO_TEMPLATE, value: '{"args": ["$(DB)", "$(sm://shop-prod/db)", "sm://shop-prod/db"]}'}]
  - name: main
    command: [/app]
    env: [{name: DB, value: sm://shop-prod/db}, *template]
  - {name: queue-proxy, envFrom: [{secretRef: {name: s}}]}
