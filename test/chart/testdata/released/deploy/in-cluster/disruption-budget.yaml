apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keyferry
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: keyferry}
