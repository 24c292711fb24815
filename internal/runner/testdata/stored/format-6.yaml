# Format 6. Do not edit.
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {tekton.dev/taskRun: build}
  annotations:
    keyferry/env: DB,URL
    want-app: |
      pw|$(sm://shop-prod/key) pw|pw/$(sm://shop-prod/key) pw|alice|sm://shop-prod/key pw
    want-hooks: |
      $(sm://shop-prod/key) pw
    cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: keyferry-bin
spec:
  containers:
  - name: web
    image: registry.example.com/app
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --account=shop/default, '--declared=DB,TITLE,URL,USER', '--only=DB,URL,USER', '--trusted=/ci,-/ci/checkout', --, sh, -c, 'echo "$DB|$TITLE|$URL|$USER|$0"; echo up >&2; exec sleep 600', "sm://shop-prod/key $(DB)"]
    env:
    - {name: DB, value: 'sm://shop-prod/db'}
    - name: KEYFERRY_EXPAND_ENV_1
      value: TITLE=
    - name: KEYFERRY_EXPAND_ENV_1_1_DATA
      value: '$(sm://shop-prod/key) '
    - name: KEYFERRY_EXPAND_ENV_1_2_USE
      value: DB=$(DB)
    - {name: TITLE, value: "$(sm://shop-prod/key) $(DB)"}
    - name: KEYFERRY_EXPAND_ENV_2
      value: URL=$(sm://shop-prod/db)/
    - name: KEYFERRY_EXPAND_ENV_2_1_USE
      value: TITLE=$(TITLE)
    - {name: URL, value: "$(sm://shop-prod/db)/$(TITLE)"}
    - {name: USER, valueFrom: {secretKeyRef: {name: ci, key: USER}}}
    - name: KEYFERRY_EXPAND_ARG_3
      value: =
    - name: KEYFERRY_EXPAND_ARG_3_1_DATA
      value: 'sm://shop-prod/key '
    - name: KEYFERRY_EXPAND_ARG_3_2_USE
      value: DB=$(DB)
    readinessProbe: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --, sh, -c, 'echo "$TITLE"']}}
    volumeMounts:
    - {name: ci, mountPath: /ci}
    - {name: workspace, mountPath: /ci/checkout}
    - name: keyferry-bin
      mountPath: /keyferry/bin
      readOnly: true
    - name: keyferry-run
      mountPath: /keyferry/run
      subPath: web
  volumes:
  - {name: ci, secret: {secretName: ci}}
  - {name: workspace, emptyDir: {}}
  - name: keyferry-bin
    emptyDir: {}
  - name: keyferry-run
    emptyDir:
      medium: Memory
  initContainers:
  - name: keyferry-install
    command:
    - /keyferry-runner
    - install
    - /keyferry/bin
    image: example.com/keyferry:6
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - name: keyferry-bin
      mountPath: /keyferry/bin
