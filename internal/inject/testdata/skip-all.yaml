metadata:
  annotations: {keyferry/skip: "*", keyferry/wrap: "web"}
spec:
  containers:
  - {name: web, command: [/app], env: [{name: DB, value: sm://shop-prod/db}]}
