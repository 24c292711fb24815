{{- if .Values.webhook.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keyferry
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: keyferry}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: keyferry}
{{- end }}
