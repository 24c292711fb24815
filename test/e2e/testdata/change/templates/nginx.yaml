# A Secret's directory.
apiVersion: v1
kind: Secret
metadata: {name: nginx}
data:
  nginx.conf: {{ include "nginx.conf" .Values.apps.nginx.password | b64enc }}
---
{{ include "deployment" (list . "nginx" 1) }}
      - {name: conf, secret: {secretName: nginx}}
      containers:
      - name: server
        {{ include "container" . }}
        - {name: conf, mountPath: /conf}
        command:
        - sh
        - -c
        - |
          {{ include "watch" (list "/conf/nginx.conf" 8080 "kill -HUP `cat /tmp/nginx.pid`") }} &
          {{ include "record" "/conf/nginx.conf" }}
          exec {{ .Values.programs.nginx }} -e stderr -c /conf/nginx.conf
