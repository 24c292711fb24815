# Containers share a preparer if they have the same runAsUser, or have none and the same image.
metadata:
  annotations: {keyferry/files: conf}
spec:
  volumes: [{name: conf, configMap: {name: conf}}]
  initContainers:
  - {name: migrate, image: app, command: [/app], volumeMounts: &file [{name: conf, mountPath: /etc/app.conf, subPath: app.conf}]}
  containers:
  - {name: web, image: app, command: [/app], volumeMounts: *file}
  - {name: other-image, image: other, command: [/app], volumeMounts: *file}
  - {name: user, image: app, command: [/app], securityContext: {runAsUser: 1000}, volumeMounts: *file}
  - {name: same-user, image: other, command: [/app], securityContext: {runAsUser: 1000}, volumeMounts: *file}
