# A variable from a Secret.
apiVersion: v1
kind: Secret
metadata: {name: redis-variable}
data:
  password: {{ (get .Values.apps "redis-variable").password | b64enc }}
---
{{ include "deployment" (list . "redis-variable" 1) }}
      containers:
      - name: server
        {{ include "container" . }}
        env:
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: redis-variable, key: password}}}
        command:
        - sh
        - -c
        - |
          env | {{ include "record" "-" }}
          exec {{ .Values.programs.redis }} --save "" --requirepass "$PASSWORD"
