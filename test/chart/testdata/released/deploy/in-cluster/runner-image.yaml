# Makes an overlay's "images" set the variables that name the image too, so that they cannot differ.
images:
- kind: Deployment
  path: spec/template/spec/containers/env/value
