spec:
  nodeSelector: {kubernetes.io/os: windows}
  containers:
  - {name: web, command: [app.exe], env: [{name: DB, value: sm://shop-prod/db}]}
