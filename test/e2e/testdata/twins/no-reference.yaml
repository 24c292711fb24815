# Wrapped for nothing, it must not differ in any way that a process can tell.
# want: URL=http://db/$(MODE)
# want: /data/db-files
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
data: {HOST: db}
---
apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations: {keyferry/wrap: "*"}
spec:
  restartPolicy: Never
  volumes: [{name: data, emptyDir: {}}]
  containers:
  - name: web
    image: localhost:5000/busybox:test
    workingDir: /tmp
    command:
    - sh
    - -c
    - |
      xargs -0 -n1 </proc/1/environ | sort; xargs -0 -n1 </proc/1/cmdline
      pwd; umask; ulimit -n; grep -E '^(Sig(Blk|Ign)|Threads|CapEff)' /proc/1/status; echo /proc/1/fd/* /data/*
    - $(URL) $(hostname)
    envFrom: [{configMapRef: {name: plain}}]
    env:
    - {name: URL, value: "http://$(HOST)/$(MODE)"}
    - {name: FOLDER, value: $(HOST)-files}
    - {name: GODEBUG, value: http2debug=2}
    volumeMounts:
    - {name: data, mountPath: /data}
    - {name: data, mountPath: /mine, subPathExpr: $(FOLDER)}
