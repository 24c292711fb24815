# The author has annotated a saved Pod with its command, and a later webhook has added a seccomp profile.
metadata:
  annotations: {command.keyferry/web: '["/app"]'}
spec:
  initContainers:
  - name: keyferry-install
    command: [/keyferry-runner, install, /keyferry/bin]
    args: [--lookup=web=private/web]
    securityContext: {allowPrivilegeEscalation: false}
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}]
  containers:
  - name: web
    image: private/web
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --format=9, --account=shop/default, --from-image, --]
    env: [{name: DB, value: sm://p/s}]
    securityContext: {seccompProfile: {type: RuntimeDefault}}
    volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}, {name: keyferry-run, mountPath: /keyferry/run, subPath: web}]
  volumes: [{name: keyferry-bin, emptyDir: {}}, {name: keyferry-run, emptyDir: {medium: Memory}}]
