# The Pod has a volume with one of our names, and only mounts an object.
metadata:
  annotations: {keyferry/wrap: auto, policies: "yes"}
spec:
  volumes: [{name: keyferry-run, configMap: {name: conf}}]
  containers: [{name: web, command: [/app], volumeMounts: [{name: keyferry-run, mountPath: /conf}]}]
