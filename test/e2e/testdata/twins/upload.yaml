# An outsider has uploaded a file that names a secret, and a *_FILE variable points at it.
# want: upload: sm://shop-prod/signing-key
# want: user: alice
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  volumes: [{name: data, emptyDir: {}}]
  initContainers:
  - name: outsider
    image: localhost:5000/busybox:test
    command: [sh, -c, 'printf "%s:/%s" sm /shop-prod/signing-key >/data/upload']
    volumeMounts: [{name: data, mountPath: /data}]
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "upload: `cat $INPUT_FILE`"; echo "user: $NAME"']
    env:
    - {name: NAME, value: sm://shop-prod/user}
    - {name: INPUT_FILE, value: /data/upload}
    volumeMounts: [{name: data, mountPath: /data}]
