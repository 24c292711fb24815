# The last container redirects the Pod's traffic to itself, and has a reference of its own.
spec:
  initContainers:
  - {name: sidecar, command: [/app], restartPolicy: Always, env: [{name: DB, value: sm://p/s}]}
  containers:
  - {name: app, command: [/app], env: [{name: DB, value: sm://p/s}]}
  - {name: vpn, command: [/vpn], env: [{name: KEY, value: sm://p/t}], securityContext: {capabilities: {add: [NET_ADMIN]}}}
