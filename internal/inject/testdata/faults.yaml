# One denial lists them all.
metadata:
  annotations: {keyferry/skip: "a;b"}
spec:
  initContainers:
  - {name: migrate, command: [/migrate], env: [{name: DB, value: sm://shop-prod}]}
  containers:
  - name: web
    command: [/app]
    env:
    - {name: GOOD, value: sm://shop-prod/db}
    - {name: OPTION, value: "sm://shop-prod/db?dest=/a"}
    - {name: UNDEFINED, value: sm://$(PROJETC)/db}
    - {name: NESTED, value: sm://shop-prod/$(GOOD)}
