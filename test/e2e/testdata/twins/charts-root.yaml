# The mounts of charts that run as root, with no reference: a ConfigMap inside another, a private Secret with no capabilities, and a
# reloader in a shared process namespace. Root's copies keep their owners too, and the mode of a directory that subPath names.
# label: keyferry/wrap=auto
# copies: 8
# want: /etc/logs/conf.d/main.conf regular file 777 1 0:0 ..data/main.conf @include conf.d/*.conf
# want: /etc/agent/agent.yaml regular file 400 1 0:0 ..data/agent.yaml clients: []
# want: /sites 755
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data:
  main.conf: "@include conf.d/*.conf"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  show: |
    # Prints what an app can tell of each path and all under it, and tries to change it. $OWNERS is the part of stat's format for them.
    for f in `find -L "$@" ! -path "*/..*" | sort`; do
      if [ -d $f ]; then
        echo $f has `ls -A $f | sed "s/^\.\.2.*/VERSION/"`; touch $f/new 2>/dev/null && echo $f is writable
      else
        echo `stat -L -c "%n %F %a %h $OWNERS" $f` `readlink $f` `cat $f`
        { echo >>$f || chmod 600 $f || rm -f $f; } 2>/dev/null && echo $f is writable
      fi
    done
    true
---
apiVersion: v1
kind: Secret
metadata: {name: agent}
stringData:
  agent.yaml: "clients: []"
---
apiVersion: v1
kind: Pod
metadata: {name: app, annotations: {keyferry/files: sites}}
spec:
  restartPolicy: Never
  shareProcessNamespace: true
  volumes:
  - {name: main, configMap: {name: conf, defaultMode: 0777}}
  - {name: parts, configMap: {name: conf, defaultMode: 0777}}
  - {name: sites, configMap: {name: conf, items: [{key: main.conf, path: sites/main.conf}]}}
  - {name: scripts, configMap: {name: scripts}}
  - {name: agent, secret: {secretName: agent, defaultMode: 0400}}
  containers:
  - name: logs
    image: localhost:5000/busybox:test
    command: [sh, /scripts/show, /etc/logs]
    env: &owners [{name: OWNERS, value: "%u:%g"}]
    volumeMounts:
    - &scripts {name: scripts, mountPath: /scripts}
    - {name: main, mountPath: /etc/logs}
    - {name: parts, mountPath: /etc/logs/conf.d/}
  - name: agent
    image: localhost:5000/busybox:test
    command: [sh, /scripts/show, /etc/agent]
    env: *owners
    securityContext: {runAsUser: 0, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
    volumeMounts: [*scripts, {name: agent, mountPath: /etc/agent}]
  - name: reloader
    image: localhost:5000/busybox:test
    command: [sh, -c, 'sh /scripts/show /etc/logs /sites; stat -c "%n %a" /sites']
    env: *owners
    volumeMounts: [*scripts, {name: parts, mountPath: /etc/logs}, {name: sites, mountPath: /sites, subPath: sites}]
