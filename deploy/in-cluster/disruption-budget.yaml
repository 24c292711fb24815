# Generated from deploy/chart by make generate, which overwrites the lines below.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keyferry
  labels: {app.kubernetes.io/name: keyferry}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: keyferry}
