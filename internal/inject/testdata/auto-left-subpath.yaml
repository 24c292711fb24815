metadata:
  annotations: {keyferry/wrap: auto, policies: "yes"}
spec:
  volumes: [{name: conf, configMap: {name: conf, items: [{key: a, path: sites/a}]}}]
  containers:
  - {name: web, image: app, command: [/app], volumeMounts: [{name: conf, mountPath: /sites, subPath: sites}]}
