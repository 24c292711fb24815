# Format 1. Do not edit.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: keyferry-bin
    want-app: |
      --password=pw postgres://alice:pw@db field
    want-hooks: |
      pw postgres://alice:pw@db
  name: web
  namespace: shop
spec:
  containers:
  - args:
    - --password=$(DB)
    command:
    - /keyferry/bin/keyferry-runner
    - exec
    - --container=web
    - --account=shop/default
    - --termination-log=termination-log
    - --declared=DB,URL,CONFIG
    - --
    - sh
    - -c
    - echo "$0 $URL $D"; echo up >&2; exec sleep 600
    env:
    - name: DB
      value: sm://shop-prod/db
    - name: KEYFERRY_EXPAND_ENV_1
      value: URL=postgres://$(keyferry=USER)$(USER)$(keyferry=):$(keyferry=DB)$(DB)$(keyferry=)@db
    - name: URL
      value: postgres://$(USER):$(DB)@db
    - name: CONFIG
      value: sm://shop-prod/config?fields=all
    - name: KEYFERRY_EXPAND_ARG_3
      value: =--password=$(keyferry=DB)$(DB)$(keyferry=)
    envFrom:
    - secretRef:
        name: chart
    image: app
    lifecycle:
      preStop:
        exec:
          command:
          - /keyferry/bin/keyferry-runner
          - exec
          - --reuse
          - --no-wait
          - --
          - sh
          - -c
          - echo "$DB $URL"
    name: web
    readinessProbe:
      exec:
        command:
        - /keyferry/bin/keyferry-runner
        - exec
        - --reuse
        - --
        - sh
        - -c
        - echo "$DB $URL"
    terminationMessagePath: termination-log
    volumeMounts:
    - mountPath: /keyferry/bin
      name: keyferry-bin
      readOnly: true
    - mountPath: /keyferry/run
      name: keyferry-run
      subPath: web
  initContainers:
  - command:
    - /keyferry-runner
    - install
    - /keyferry/bin
    image: example.com/keyferry:1
    name: keyferry-install
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /keyferry/bin
      name: keyferry-bin
  volumes:
  - emptyDir: {}
    name: keyferry-bin
  - emptyDir:
      medium: Memory
    name: keyferry-run
