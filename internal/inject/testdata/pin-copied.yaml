# The annotations came from another Pod. This one's digest and command are its author's.
metadata:
  annotations: {keyferry/wrap: "*", keyferry/pinned: "web,gone", entrypoint.keyferry/web: "0123456789abcdef cmd@sha256:abc"}
spec:
  containers: [{name: web, image: "cmd@sha256:abc", command: [/app]}]
