# An outsider may have written a pipeline's ConfigMaps, so no volume is copied unless it is named. Only its Secrets are recorded.
metadata:
  labels: {tekton.dev/taskRun: build}
  annotations: {keyferry/wrap: auto, policies: "yes"}
spec:
  volumes: [{name: input, configMap: {name: input}}, {name: keys, secret: {secretName: keys}}]
  containers: [{name: step, command: [/app], volumeMounts: [{name: input, mountPath: /input}, {name: keys, mountPath: /keys}]}]
