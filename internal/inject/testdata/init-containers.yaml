# The installer goes first, and its neighbours keep fields that k8s.io/api does not know.
later: 1
metadata:
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: cache}
spec:
  later: 2
  volumes: [{name: cache, emptyDir: {later: 3}}]
  initContainers:
  - {name: prepare, command: [/prepare], later: 4}
  - name: migrate
    command: [/migrate]
    env: [{name: DB, value: sm://shop-prod/db, later: 5}]
    volumeMounts: [{name: cache, mountPath: /keyferry-cache, later: 6}]
    terminationMessagePath: /tmp/$(why)
  - name: sidecar
    restartPolicy: Always
    command: [/sidecar]
    env: [{name: KEY, value: " BERGLAS://vault/key "}]
  containers:
  - {name: web, command: [/app]}
