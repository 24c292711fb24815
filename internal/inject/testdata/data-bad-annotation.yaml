metadata:
  annotations: {keyferry/env: "DB TOKEN"}
spec:
  containers:
  - {name: step, command: [/app], env: [{name: DB, value: sm://shop-prod/db}]}
