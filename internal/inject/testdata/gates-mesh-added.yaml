# A mesh has added its proxy since these were wrapped, and another webhook has wrapped the last. Their hooks would keep the proxy from starting.
spec:
  volumes: [{name: keyferry-bin, image: {reference: "example.com/keyferry:1"}}, {name: keyferry-run, emptyDir: {medium: Memory}}]
  initContainers:
  - name: sidecar
    restartPolicy: Always
    command: [/keyferry/bin/keyferry-runner, exec, --container=sidecar, --format=9, --account=shop/default, --, /app]
    env: [{name: DB, value: sm://p/s}]
    lifecycle: {postStart: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --gate, --]}}}
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}, {name: keyferry-run, mountPath: /keyferry/run, subPath: sidecar}]
  containers:
  - name: web
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --format=9, --account=shop/default, --, /app]
    env: [{name: DB, value: sm://p/s}]
    lifecycle: {postStart: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --gate, --, /hook]}}}
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}, {name: keyferry-run, mountPath: /keyferry/run, subPath: web}]
  - name: kept
    command: [/other/wrapper, /keyferry/bin/keyferry-runner, exec, --container=kept, --format=9, --account=shop/default, --, /app]
    env: [{name: DB, value: sm://p/s}]
    lifecycle: {postStart: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --reuse, --gate, --]}}}
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}, {name: keyferry-run, mountPath: /keyferry/run, subPath: kept}]
  - {name: linkerd-proxy, command: [/proxy]}
