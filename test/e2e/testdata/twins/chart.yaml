# As charts do it: the value goes into the chart's own Secret, and the webhook sees no reference.
# label: keyferry/wrap=auto
# via: function
# want: [cmd] PASSWORD
# want: envFrom: PASSWORD postgres://alice:PASSWORD@db
# want: file: PASSWORD PASSWORD
apiVersion: v1
kind: Secret
metadata: {name: chart}
stringData:
  DB: sm://shop-prod/db
---
apiVersion: v1
kind: ConfigMap
metadata: {name: chart}
data:
  DB_USER: sm://shop-prod/user
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1001, fsGroup: 1001}
  volumes: [{name: passwords, secret: {secretName: chart}}]
  containers:
  - name: key
    image: localhost:5000/cmd:test
    env: [{name: DB, valueFrom: {secretKeyRef: {name: chart, key: DB}}}]
  - name: from
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "envFrom: $DB $URL"; env | sort']
    envFrom: [{secretRef: {name: chart}}, {configMapRef: {name: chart}}]
    env: [{name: URL, value: "postgres://$(DB_USER):$(DB)@db"}]
  - name: file
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "file: `cat $DB_PASSWORD_FILE` `cat $0`"', $(DB_PASSWORD_FILE)]
    env: [{name: DB_PASSWORD_FILE, value: /passwords/DB}]
    volumeMounts: [{name: passwords, mountPath: /passwords}]
    securityContext: {readOnlyRootFilesystem: true}
