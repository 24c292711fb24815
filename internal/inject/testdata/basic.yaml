# Only the container with a reference is wrapped.
metadata: {name: web}
spec:
  serviceAccountName: web
  containers:
  - name: proxy
    command: [/proxy]
    env: [{name: SPRING_CONFIG_IMPORT, value: "sm://"}]
  - name: web
    command: [/app]
    args: [serve]
    env: [{name: DB, value: sm://shop-prod/db}]
    resources:
      limits: {cpu: 1, memory: 32Mi, example.com/gpu: 1}
      requests: {cpu: 250m, memory: 32Mi}
