apiVersion: v1
kind: Namespace
metadata:
  name: keyferry
  labels:
    # keyferry manifest --service leaves this namespace out by this label, which clusters before 1.21 do not set.
    kubernetes.io/metadata.name: keyferry
    pod-security.kubernetes.io/enforce: restricted
