# This Pod keeps away from ComputeClasses.
metadata:
  annotations: {KEYFERRY_DELIVERY: image-volume}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: cloud.google.com/compute-class, operator: DoesNotExist}]}]
  containers:
  - {name: web, command: [/web], env: [{name: DB, value: sm://p/s}]}
