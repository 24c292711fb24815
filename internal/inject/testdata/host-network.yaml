# One warning, however many containers read secrets as the node.
spec:
  hostNetwork: true
  containers:
  - {name: agent, command: [/agent], env: [{name: DB, value: sm://p/s}]}
  - {name: key-is-a-secret, command: [/app], env: [{name: GOOGLE_APPLICATION_CREDENTIALS, value: "sm://p/key?destination=tempfile"}]}
