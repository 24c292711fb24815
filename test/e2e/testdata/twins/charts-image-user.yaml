# The mounts of charts that run as their image's user, with no reference: objects that are empty or missing, optional items, and
# mounts inside an emptyDir and inside one another. Two containers of one image share a preparer.
# label: keyferry/wrap=auto
# copies: 9
# preparer: server
# want: /app/tls has VERSION ..data
# want: /app/server/tls has VERSION ..data
# want: /home/app/params has VERSION ..data enabled
# want: /etc/dns/Corefile regular file 644 1 ..data/Corefile .:53
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data:
  Corefile: .:53
  profile.enabled: "false"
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
kind: ConfigMap
metadata: {name: empty}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  volumes:
  - {name: conf, configMap: {name: conf}}
  - {name: empty, configMap: {name: empty}}
  - {name: absent, secret: {secretName: absent, optional: true, items: [{key: tls.key, path: tls.key}]}}
  - {name: params, configMap: {name: conf, optional: true, items: [{key: profile.enabled, path: enabled}, {key: absent, path: absent}]}}
  - {name: dns, configMap: {name: conf, items: [{key: Corefile, path: Corefile}]}}
  - {name: home, emptyDir: {}}
  containers:
  - name: server
    image: localhost:5000/user:test
    command: [sh, /show, /app/tls, /app/server/tls, /home/app/params]
    securityContext: &restricted {runAsNonRoot: true, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
    volumeMounts:
    - &show {name: conf, mountPath: /show, subPath: show}
    - {name: empty, mountPath: /app/tls}
    - {name: absent, mountPath: /app/server/tls}
    - {name: home, mountPath: /home/app}
    - {name: params, mountPath: /home/app/params}
  - name: dns
    image: localhost:5000/user:test
    command: [sh, /show, /etc/dns, /etc/missing]
    securityContext: *restricted
    resources: {limits: {cpu: 100m, memory: 128Mi}}
    volumeMounts:
    - *show
    - {name: dns, mountPath: /etc/dns}
    - {name: params, mountPath: /etc/dns/params}
    - {name: absent, mountPath: /etc/missing, subPath: tls.key}
    - {name: empty, mountPath: /etc/unused}
