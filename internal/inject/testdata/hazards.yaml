metadata:
  annotations: {keyferry/wrap: "*"}
spec:
  containers:
  - {name: limit, command: [/app], env: [{name: GOMEMLIMIT, value: 512Mi}]}
  - name: dns
    command: [/coredns]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [NET_BIND_SERVICE]}}
