# With no policy to catch a reference in them, the Pod is denied for each volume that would be left, except the proxy's.
metadata:
  annotations: {keyferry/wrap: auto}
spec:
  volumes:
  - {name: conf, configMap: {name: conf, items: [{key: a, path: sub/a}]}}
  - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}, {secret: {name: keys}}]}}
  - {name: private, secret: {secretName: keys, defaultMode: 288}}
  - {name: item, projected: {sources: [{secret: {name: keys, items: [{key: a, path: a, mode: 73}]}}]}}
  - {name: two, projected: {sources: [{configMap: {name: a}}, {configMap: {name: b}}]}}
  - {name: own, configMap: {name: own}}
  containers:
  - {name: token, command: [/app], volumeMounts: [{name: token, mountPath: /token}]}
  - name: mode
    command: [/app]
    volumeMounts: [{name: private, mountPath: /keys}, {name: item, mountPath: /item}, {name: own, mountPath: /own}]
  - {name: expression, command: [/app], volumeMounts: [{name: conf, mountPath: /a, subPathExpr: $(A)}]}
  - {name: working-dir, command: [/app], workingDir: /conf/sub, volumeMounts: [{name: conf, mountPath: /conf/}]}
  - {name: users, command: [/app], volumeMounts: [{name: two, mountPath: /etc/passwd, subPath: passwd}]}
  - {name: small, command: [/app], resources: {limits: {memory: 11Mi}}, volumeMounts: [{name: two, mountPath: /conf}]}
  - {name: neighbour, command: [/app], volumeMounts: [{name: two, mountPath: /conf}]}
  - {name: istio-proxy, command: [/envoy], envFrom: [{configMapRef: {name: mesh}}], volumeMounts: [{name: conf, mountPath: /conf}]}
