# Only web and reloader follow the same volume.
metadata: {annotations: {keyferry/files: "*"}}
spec:
  volumes: [{name: conf, configMap: {name: conf}}, {name: own, configMap: {name: own}}]
  initContainers:
  - {name: setup, command: [/app], volumeMounts: [{name: own, mountPath: /own}]}
  containers:
  - {name: web, command: [/app], volumeMounts: [{name: conf, mountPath: /conf}]}
  - {name: reloader, command: [/app], volumeMounts: [{name: conf, mountPath: /watch}]}
  - {name: alone, command: [/app], volumeMounts: [{name: own, mountPath: /own}, {name: own, mountPath: /again}]}
