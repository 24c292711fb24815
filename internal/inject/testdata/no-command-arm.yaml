spec:
  nodeSelector: {kubernetes.io/arch: arm64}
  containers:
  - {name: web, image: both, env: [{name: DB, value: sm://shop-prod/db}]}
