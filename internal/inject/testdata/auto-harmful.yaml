# None of these can be wrapped without a denial or a warning. They only mount an object, so they are left.
metadata:
  annotations: {keyferry/wrap: auto, policies: "yes"}
spec:
  volumes: [{name: conf, configMap: {name: conf}}]
  containers:
  - {name: private, image: unknown, volumeMounts: &mounts [{name: conf, mountPath: /conf}]}
  - {name: windows, image: windows, volumeMounts: *mounts}
  - {name: local, image: cmd, imagePullPolicy: Never, volumeMounts: *mounts}
  - {name: in-the-way, command: [/app], volumeMounts: [{name: conf, mountPath: /keyferry}]}
  - name: setcap
    command: [/app]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [NET_BIND_SERVICE]}}
    volumeMounts: *mounts
