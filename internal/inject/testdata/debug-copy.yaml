# kubectl debug --copy-to of a wrapped Pod, with a new command and without its init containers.
spec:
  volumes:
  - {name: keyferry-bin, emptyDir: {}}
  - {name: keyferry-run, emptyDir: {medium: Memory}}
  containers:
  - name: web
    command: [sh]
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: KEYFERRY_EXPAND_ARG_1, value: =$(keyferry=DB)$(DB)$(keyferry=)}
    volumeMounts:
    - {name: keyferry-bin, mountPath: /keyferry/bin}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: web}
