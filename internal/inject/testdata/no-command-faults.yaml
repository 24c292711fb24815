metadata:
  annotations: {command.keyferry/annotated: /app serve}
spec:
  containers:
  - {name: web, image: missing, env: &env [{name: DB, value: sm://shop-prod/db}]}
  - {name: empty, image: neither, env: *env}
  - {name: annotated, image: missing, env: *env}
