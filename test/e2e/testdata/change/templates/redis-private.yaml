# A Secret's directory that only the group may read, which the webhook leaves uncopied.
apiVersion: v1
kind: Secret
metadata: {name: redis-private}
data:
  {{- $password := (get .Values.apps "redis-private").password }}
  users.acl: {{ printf "user default on >%s +@all\nuser loader on nopass +acl|load\n" $password | b64enc }}
---
{{ include "deployment" (list . "redis-private" 1) }}
      - {name: conf, secret: {secretName: redis-private, defaultMode: 0440}}
      containers:
      - name: server
        {{ include "container" . }}
        - {name: conf, mountPath: /conf}
        command:
        - sh
        - -c
        - |
          {{ include "watch" (list "/conf/users.acl" 6379 `printf 'AUTH loader any\r\nACL LOAD\r\nQUIT\r\n' | nc 127.0.0.1 6379`) }} &
          {{ include "record" "/conf/users.acl" }}
          exec {{ .Values.programs.redis }} --save "" --aclfile /conf/users.acl
