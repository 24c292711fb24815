# Only its kind is Kubernetes's.
metadata:
  annotations: {keyferry/wrap: "*"}
  ownerReferences: [{apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, controller: true}]
spec:
  containers: [{name: web, image: cmd}]
