# The mounts of charts that set fsGroup, with no reference: a server and its reloader, scripts, a config that is copied and then
# edited, and single files in two containers, of which one lies in a data volume.
# label: keyferry/wrap=auto
# copies: 10
# preparer: dashboards
# want: /etc/config/rules.yml regular file 644 1 2000 ..data/rules.yml groups: []
# want: /scripts/init.sh regular file 555 1 2000
# want: /data/server.conf regular file 644 1 2000 port 6379 edited
# want: /data/boards/a.json regular file 644 1 2000 {}
# want: /etc/app/app.ini regular file 644 1 2000 [server]
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data:
  server.conf: port 6379
  rules.yml: "groups: []"
  alerts: ""
  app.ini: "[server]"
  a.json: "{}"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  init.sh: |
    #!/bin/sh
    cp /conf/server.conf /data/ && echo " edited" >>/data/server.conf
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
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 2000, fsGroupChangePolicy: OnRootMismatch}
  volumes:
  - {name: conf, configMap: {name: conf}}
  - {name: scripts, configMap: {name: scripts, defaultMode: 0555}}
  - {name: data, emptyDir: {}}
  initContainers:
  - name: init
    image: localhost:5000/busybox:test
    command: [/scripts/init.sh]
    securityContext: &restricted {capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
    volumeMounts:
    - &scripts {name: scripts, mountPath: /scripts}
    - &data {name: data, mountPath: /data}
    - {name: conf, mountPath: /conf, readOnly: true}
  containers:
  - name: server
    image: localhost:5000/busybox:test
    command: [sh, /scripts/show, /etc/config, /scripts/init.sh, /data/server.conf]
    env: &group [{name: OWNERS, value: "%g"}]
    securityContext: *restricted
    volumeMounts: [*scripts, *data, {name: conf, mountPath: /etc/config}]
  - name: dashboards
    image: localhost:5000/busybox:test
    command: [sh, /scripts/show, /etc/app/app.ini, /data/boards/a.json]
    env: *group
    securityContext: *restricted
    volumeMounts:
    - *scripts
    - *data
    - {name: conf, mountPath: /etc/app/app.ini, subPath: app.ini}
    - {name: conf, mountPath: /data/boards/a.json, subPath: a.json}
  - name: sidecar
    image: localhost:5000/user:test
    command: [sh, /show, /etc/config, /etc/app.ini]
    env: *group
    volumeMounts:
    - {name: scripts, mountPath: /show, subPath: show}
    - {name: conf, mountPath: /etc/config, readOnly: true}
    - {name: conf, mountPath: /etc/app.ini, subPath: app.ini}
