# With only the namespace's label, each kind of volume is copied, with a reference or without. Both apps are process 1.
# label: keyferry/wrap=auto
# preparer: web
# want: web is process 1
# want: plain is process 1, with text
# want: PASSWORD
# want: user: "alice"
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  db: sm://shop-prod/db
---
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data:
  app.yaml: |
    user: "$(sm://shop-prod/user)"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
data: {a: text}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  volumes:
  - {name: keys, secret: {secretName: keys}}
  - {name: conf, configMap: {name: conf}}
  - {name: plain, configMap: {name: plain}}
  - {name: all, projected: {sources: [{secret: {name: keys}}, {configMap: {name: plain}}]}}
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo web is process $$$$; cat /keys/db /etc/app.yaml /all/db /all/a']
    volumeMounts:
    - {name: keys, mountPath: /keys}
    - {name: conf, mountPath: /etc/app.yaml, subPath: app.yaml}
    - {name: all, mountPath: /all}
  - name: plain
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo plain is process $$$$, with `cat /plain/a`']
    volumeMounts: [{name: plain, mountPath: /plain}]
