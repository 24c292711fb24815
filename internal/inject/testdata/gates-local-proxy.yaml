spec:
  initContainers:
  - {name: sidecar, command: [/app], restartPolicy: Always, env: [{name: DB, value: sm://p/s}, {name: https_proxy, value: "localhost:3128"}]}
  containers:
  - {name: squid, command: [/squid]}
