metadata:
  annotations: {keyferry/wrap: "*", keyferry/pin: "false"}
spec:
  containers: [{name: web, image: cmd}]
