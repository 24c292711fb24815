# Kubernetes's rules for ENTRYPOINT, CMD and args. The image's text is not expanded.
metadata:
  annotations: {command.keyferry/annotated: '["/app", "$(DB)"]'}
spec:
  containers:
  - {name: neither, image: both, env: &env [{name: DB, value: sm://shop-prod/db}]}
  - {name: args, image: both, args: [migrate], env: *env}
  - {name: cmd, image: cmd, env: *env}
  - {name: annotated, image: missing, env: *env}
  - {name: berglas, image: berglas, env: *env}
  - {name: stale, image: stale, env: *env}
