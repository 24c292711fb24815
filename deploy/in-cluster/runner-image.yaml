# Makes an overlay's "images" set KEYFERRY_RUNNER_IMAGE too, so that the two cannot differ.
images:
- kind: Deployment
  path: spec/template/spec/containers/env/value
