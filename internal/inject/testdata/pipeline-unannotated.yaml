metadata:
  labels: {example.com/job: "1"}
  annotations: {KEYFERRY_PIPELINE_LABELS: "default, example.com/job", keyferry/skip: skipped}
spec:
  containers:
  - {name: whole, command: [/app], env: [{name: CHOSEN_BY_AN_OUTSIDER, value: sm://shop-prod/db}]}
  - {name: completed, command: [/app], env: [{name: DB, value: sm://shop-prod/$(SHOP_PORT)}]}
  - {name: argument, command: [/app, "-p$(sm://shop-prod/db)"]}
  - {name: sentence, command: [/app], env: [{name: TITLE, value: "sm://shop-prod/db is wrong"}]}
  - {name: skipped, command: [/app], env: [{name: DB, value: sm://shop-prod/db}]}
  - {name: berglas, command: [berglas, exec, --, /app], env: [{name: DB, value: berglas://vault/db}]}
