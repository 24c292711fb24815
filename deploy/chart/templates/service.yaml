{{- if .Values.webhook.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: keyferry
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: keyferry}
spec:
  selector: {app.kubernetes.io/name: keyferry}
  ports:
  - {name: https, port: 443, targetPort: https}
  - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
