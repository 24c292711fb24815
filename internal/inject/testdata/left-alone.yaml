metadata:
  annotations: {keyferry/skip: "proxy, gone"}
spec:
  containers:
  - {name: proxy, env: [{name: DB, value: sm://malformed}]}
  - {name: old, command: [/berglas/bin/berglas], args: [exec, --, /app], env: [{name: DB, value: sm://shop-prod/db}]}
  - {name: older, command: [berglas, -l, info, exec, --, /app], env: [{name: DB, value: sm://shop-prod/db}]}
