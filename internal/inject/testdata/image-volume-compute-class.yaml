# A ComputeClass may run the Pod in Autopilot mode, which has no image volumes.
metadata:
  annotations: {KEYFERRY_DELIVERY: image-volume}
spec:
  nodeSelector: {cloud.google.com/compute-class: autopilot}
  containers:
  - {name: web, command: [/web], env: [{name: DB, value: sm://p/s}]}
