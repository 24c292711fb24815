metadata:
  annotations: {keyferry/wrap: "auto, named, gone", keyferry/skip: skipped, keyferry/warp: x, keyferry/inject: "true", command.keyferry/lost: '["a"]'}
spec:
  containers:
  - {name: from, command: [/app], envFrom: [{secretRef: {name: s}}]}
  - {name: secret, command: [/app], env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}
  - {name: config, command: [/app], env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: k}}}]}
  - {name: file, command: [/app], env: [{name: DB_FILE, value: /etc/db}]}
  - {name: named, command: [/app]}
  - {name: plain, command: [/app], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
  - {name: skipped, command: [/app], envFrom: [{secretRef: {name: s}}]}
