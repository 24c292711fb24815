spec:
  containers:
  - {name: web, image: example.com/missing, env: [{name: DB, value: sm://shop-prod/db}]}
