# Builds the image for amd64 and arm64, and pushes it as _IMAGE:_VERSION. deploy/deploy.sh runs this.
steps:
# Docker's own builder cannot make an image for two platforms.
- name: gcr.io/cloud-builders/docker
  args: [buildx, create, --name=keyferry, --driver=docker-container]
- name: gcr.io/cloud-builders/docker
  args:
  - buildx
  - build
  - --builder=keyferry
  - --platform=linux/amd64,linux/arm64
  - --provenance=false
  - --build-arg=VERSION=${_VERSION}
  - --tag=${_IMAGE}:${_VERSION}
  - --push
  - .
options:
  # A build under a service account of its own must say where its logs go.
  logging: CLOUD_LOGGING_ONLY
timeout: 1800s
