spec:
  containers:
  - name: web
    command: [/app]
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: KEYFERRY_EXPAND_ENV_0, value: mine}
    volumeMounts: [{name: data, mountPath: /data, subPathExpr: $(DB)}]
