# Under auto, every mount of a Secret or a ConfigMap is copied, unless the author keeps its text. The Pod takes nothing unresolved.
metadata:
  annotations: {keyferry/wrap: auto, keyferry/files: "-spring,private", keyferry/skip: reader, policies: "yes", keyferry/unresolved: restored}
spec:
  volumes:
  - {name: keys, secret: {secretName: keys}}
  - {name: renamed, projected: {sources: [{secret: {name: keys, items: [{key: db, path: sub/password}]}}]}}
  - {name: spring, configMap: {name: spring}}
  - {name: private, secret: {secretName: keys, defaultMode: 256}}
  - {name: roots, secret: {secretName: keys, defaultMode: 256}}
  - {name: kube-api-access, projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: ca}}]}}
  containers:
  - {name: web, command: [/app], workingDir: /keys, volumeMounts: [{name: keys, mountPath: /keys}, {name: private, mountPath: /private}]}
  - {name: exporter, command: [/exporter], resources: {limits: {memory: 10Mi}}, volumeMounts: [{name: renamed, mountPath: /secrets}]}
  - {name: root, command: [/app], securityContext: {runAsUser: 0}, volumeMounts: [{name: roots, mountPath: /keys}]}
  - name: java
    command: [/java]
    env: [{name: LOG_FILE, value: /tmp/log}]
    volumeMounts: [{name: spring, mountPath: /config}, {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
  - {name: reader, command: [/app], envFrom: [{secretRef: {name: keys}}], volumeMounts: [{name: keys, mountPath: /keys}]}
