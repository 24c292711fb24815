metadata:
  annotations: {keyferry/wrap: "a b"}
spec:
  containers: [{name: web}]
  ephemeralContainers: [{name: running}, {name: debugger}]
