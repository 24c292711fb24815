# No container is known to read a secret as the node, so there is no warning. Each is wrapped as it would be without hostNetwork.
metadata:
  annotations: {keyferry/wrap: auto}
spec:
  hostNetwork: true
  volumes: [{name: conf, configMap: {name: conf}}]
  containers:
  - {name: own-file, command: [/app], env: [{name: DB, value: sm://p/s}, {name: GOOGLE_APPLICATION_CREDENTIALS, value: /google/file.json}]}
  - {name: no-google, command: [/app], env: [{name: DB, value: sm://p/s}, {name: KEYFERRY_SECRETS_DIR, value: /secrets}]}
  - {name: hidden, command: [/app], envFrom: [{configMapRef: {name: conf}}]}
  - {name: checked, command: [/app], volumeMounts: [{name: conf, mountPath: /conf}]}
  - {name: plain, command: [/app]}
