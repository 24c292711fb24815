# Real programs, as users other than root, on mounts with no reference. SSH_PORT is that of the test's server on SSH_HOST.
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data:
  nginx.conf: |
    pid /tmp/nginx.pid; events {}
    http {
      access_log off;
      client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp; uwsgi_temp_path /tmp; scgi_temp_path /tmp;
      server { listen 127.0.0.1:8443 ssl; ssl_certificate /tls/tls.crt; ssl_certificate_key /tls/tls.key; root /conf; }
    }
  page: served over TLS
  redis.conf: |
    bind 127.0.0.1
    requirepass plain
    daemonize yes
    dir /tmp
  prometheus.yml: "rule_files: [/conf/*.rules]"
  a.rules: "groups: [{name: mounted, rules: [{record: one, expr: vector(1)}]}]"
  ssh_config: |
    StrictHostKeyChecking no
    UserKnownHostsFile /dev/null
    BatchMode yes
    LogLevel ERROR
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 65534}
  volumes: [
    {name: conf, configMap: {name: conf}}, {name: tls, secret: {secretName: tls}}, {name: keys, secret: {secretName: keys}},
    {name: shared, emptyDir: {}}, HOST_VOLUMES]
  initContainers:
  - name: copy
    image: localhost:5000/busybox:test
    securityContext: {runAsUser: 1000}
    command: [cp, /tls/tls.key, /keys/deploy.pem, /shared/]
    volumeMounts: [&tls {name: tls, mountPath: /tls}, &keys {name: keys, mountPath: /keys}, &shared {name: shared, mountPath: /shared}]
  containers:
  - name: nginx
    image: localhost:5000/busybox:test
    command:
    - sh
    - -ec
    - |
      stat -L -c '%n %a' /tls/tls.key /shared/*
      NGINX -e stderr -c /conf/nginx.conf
      printf 'GET /page\r\n' | /usr/bin/openssl s_client -quiet -connect 127.0.0.1:8443 2>/dev/null || true
    volumeMounts: [&conf {name: conf, mountPath: /conf}, *tls, *shared, HOST_MOUNTS]
  - name: redis
    image: localhost:5000/busybox:test
    command:
    - sh
    - -ec
    - |
      export PATH=REDIS:$PATH REDISCLI_AUTH=plain
      redis-server /conf/redis.conf >/dev/null
      until redis-cli ping 2>/dev/null; do sleep 0.1; done
      redis-cli config rewrite | cut -d: -f1
    volumeMounts: [*conf, HOST_MOUNTS]
  - name: prometheus
    image: localhost:5000/busybox:test
    command:
    - sh
    - -ec
    - |
      PROMETHEUS --config.file=/conf/prometheus.yml --storage.tsdb.path=/tmp/data --web.listen-address=127.0.0.1:9090 2>/dev/null &
      until wget -qO- 127.0.0.1:9090/api/v1/rules 2>/dev/null | grep -o '"name":"mounted"'; do sleep 0.2; done
    volumeMounts: [*conf, HOST_MOUNTS]
  - name: psql
    image: localhost:5000/busybox:test
    command:
    - sh
    - -ec
    - |
      export PATH=POSTGRES:$PATH PGDATA=/tmp/data
      initdb --no-sync --auth=trust >/dev/null 2>&1
      pg_ctl start --silent --log=/dev/null -o "-k /tmp -c ssl=on -c ssl_key_file=/tls/tls.key -c ssl_cert_file=/tls/tls.crt" 2>/dev/null ||
        echo it refuses a key at 0644
      cp /tls/tls.key /tmp/key; chmod 600 /tmp/key
      pg_ctl start --silent --log=/dev/null -o "-k /tmp -c ssl=on -c ssl_key_file=/tmp/key -c ssl_cert_file=/tls/tls.crt"
      psql "host=127.0.0.1 dbname=postgres sslmode=verify-ca sslrootcert=/tls/tls.crt" -Atc "select 'verified'"
    volumeMounts: [*tls, HOST_MOUNTS]
  - name: ssh
    image: localhost:5000/busybox:test
    command:
    - sh
    - -ec
    - for key in /keys/* /single; do /usr/bin/ssh -F /conf/ssh_config -i $key -p SSH_PORT SSH_HOST login </dev/null; done
    volumeMounts: [*conf, *keys, {name: keys, mountPath: /single, subPath: git}, HOST_MOUNTS]
