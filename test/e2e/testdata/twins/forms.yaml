# want: PORT=5432
# want: API_KEY=from berglas
# want: REGIONAL=regional
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c, 'env | sort']
    env:
    - {name: PORT, value: "sm://shop-prod/config?key=/db/port"}
    - {name: API_KEY, value: "berglas://vault/api/key?trim=true"}
    - {name: REGIONAL, value: sm://projects/shop-prod/locations/europe-west1/secrets/db}
    - {name: ABSENT, value: "sm://shop-prod/absent?optional=true"}
    resources:
      limits: {memory: 32Mi}
