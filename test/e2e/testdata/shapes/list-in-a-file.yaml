# A *_FILE variable names a list, and not one reference. An exporter mounts the same Secret and reads only its own key.
# want: users: [alice,t@k/en]
# want: exporter: [PASSWORD]
apiVersion: v1
kind: Secret
metadata: {name: logins}
stringData:
  users: sm://shop-prod/user,sm://shop-prod/token
  exporter: sm://shop-prod/db
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1001, fsGroup: 1001}
  volumes: [{name: logins, secret: {secretName: logins}}]
  containers:
  - name: database
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "users: [`cat $USERS_FILE`]"']
    env: [{name: USERS_FILE, value: /logins/users}]
    volumeMounts: [{name: logins, mountPath: /logins}]
  - name: exporter
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "exporter: [`cat $LOGIN_FILE`]"']
    env: [{name: LOGIN_FILE, value: /exporter/exporter}]
    volumeMounts: [{name: logins, mountPath: /exporter}]
