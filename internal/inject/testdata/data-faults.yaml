metadata:
  annotations: {keyferry/env: "DB,BAD"}
spec:
  containers:
  - name: step
    command: [/app]
    env:
    - {name: BRANCH, value: main}
    - {name: DB, value: sm://shop-prod/db-$(BRANCH)}
    - {name: BAD, value: sm://shop-prod}
