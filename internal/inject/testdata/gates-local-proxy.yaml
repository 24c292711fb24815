# Each of these may reach Google through squid, which has a reference of its own.
spec:
  initContainers:
  - {name: sidecar, command: [/app], restartPolicy: Always, env: [{name: DB, value: sm://p/s}, {name: https_proxy, value: "localhost:3128"}]}
  - {name: ipv6, command: [/app], restartPolicy: Always, env: [{name: DB, value: sm://p/s}, {name: HTTPS_PROXY, value: "http://[::1]:3128"}]}
  - {name: unseen, command: [/app], restartPolicy: Always, env: [{name: DB, value: sm://p/s}], envFrom: [{configMapRef: {name: proxy}}]}
  containers:
  - {name: app, command: [/app], env: [{name: DB, value: sm://p/s}, {name: HTTPS_PROXY, value: "localhost:3128"}]}
  - {name: squid, command: [/squid], env: [{name: UPSTREAM, value: sm://p/t}]}
