# The init container that prepares a single file runs the same digest.
metadata:
  annotations: {keyferry/wrap: "*", keyferry/files: config}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, controller: true}]
spec:
  containers:
  - name: web
    image: cmd
    volumeMounts: [{name: config, mountPath: /etc/app.conf, subPath: app.conf}]
  volumes: [{name: config, configMap: {name: config}}]
