# An outsider writes the files of a checkout, so a *_FILE variable is followed only into the Secret.
# label: keyferry/wrap=auto
# want: DB_FILE has PASSWORD
# want: NOTES_FILE has sm://shop-prod/signing-key
# want: DETOUR_FILE has sm://shop-prod/signing-key
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  db: sm://shop-prod/db
---
apiVersion: v1
kind: Pod
metadata:
  name: app
  labels: {tekton.dev/taskRun: build}
  annotations: {keyferry/files: keys}
spec:
  restartPolicy: Never
  volumes:
  - {name: keys, secret: {secretName: keys}}
  - {name: workspace, emptyDir: {}}
  initContainers:
  - name: clone
    image: localhost:5000/busybox:test
    command: [sh, -c, 'printf %s "$0" >/workspace/notes', sm://shop-prod/signing-key]
    volumeMounts: [{name: workspace, mountPath: /workspace}]
  containers:
  - name: step-build
    image: localhost:5000/busybox:test
    command:
    - sh
    - -c
    - |
      echo "DB_FILE has `cat $DB_FILE`"
      echo "NOTES_FILE has `cat $NOTES_FILE`"
      echo "DETOUR_FILE has `cat $DETOUR_FILE`"
    env:
    - {name: DB_FILE, value: /keys/db}
    - {name: NOTES_FILE, value: /workspace/notes}
    - {name: DETOUR_FILE, value: /keys/../workspace/notes}
    volumeMounts: [{name: keys, mountPath: /keys}, {name: workspace, mountPath: /workspace}]
