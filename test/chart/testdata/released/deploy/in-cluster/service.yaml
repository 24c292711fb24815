apiVersion: v1
kind: Service
metadata:
  name: keyferry
spec:
  selector: {app.kubernetes.io/name: keyferry}
  ports:
  - {name: https, port: 443, targetPort: https}
