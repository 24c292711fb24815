spec:
  containers: [{name: web}]
  ephemeralContainers:
  - {name: running}
  - {name: added, command: [sh], env: [{name: DB, value: sm://shop-prod/db}]}
