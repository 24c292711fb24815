metadata:
  annotations: {kubernetes.io/config.mirror: abc}
spec:
  containers:
  - {name: web, command: [/app], env: [{name: DB, value: sm://shop-prod/db}]}
