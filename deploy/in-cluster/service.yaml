# Generated from deploy/chart by make generate, which overwrites the lines below.
apiVersion: v1
kind: Service
metadata:
  name: keyferry
  labels: {app.kubernetes.io/name: keyferry}
spec:
  selector: {app.kubernetes.io/name: keyferry}
  ports:
  - {name: https, port: 443, targetPort: https}
