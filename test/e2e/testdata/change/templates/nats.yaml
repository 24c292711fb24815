# A ConfigMap's directory, and a sidecar that reloads the server.
apiVersion: v1
kind: ConfigMap
metadata: {name: nats}
data:
  nats.conf: |
    authorization { token: "{{ .Values.apps.nats.password }}" }
---
{{ include "deployment" (list . "nats" 2) }}
      - {name: conf, configMap: {name: nats}}
      shareProcessNamespace: true
      containers:
      - name: server
        {{ include "container" . }}
        - {name: conf, mountPath: /conf}
        command:
        - sh
        - -c
        - |
          {{ include "record" "/conf/nats.conf" }}
          exec {{ .Values.programs.nats }} --config /conf/nats.conf
      - name: reloader
        {{ include "container" . }}
        - {name: conf, mountPath: /conf}
        command:
        - sh
        - -c
        - |
          {{ include "watch" (list "/conf/nats.conf" 4222 "kill -HUP `pidof nats-server`") }}
