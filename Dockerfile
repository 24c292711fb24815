# Two images come from one compilation. The default target has every program. The target "runner" has only
# what a wrapped Pod needs, so that a new node pulls less.
#
# The build stage cross-compiles and the others run nothing, so another
# architecture needs no emulator. The default suits builders that predate BuildKit.
# The mirror is named because buildx would go straight to Docker Hub, which limits pulls.
FROM --platform=${BUILDPLATFORM:-linux/amd64} mirror.gcr.io/library/golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN GOARCH=${TARGETARCH} VERSION=${VERSION} sh cmd/build.sh -o /out/ ./cmd/... && mv /out/keyferry /cli

FROM gcr.io/distroless/static:nonroot AS base

# Its root is laid out as the installer lays out a Pod's volume, so probes go through the shim under an image volume too.
FROM scratch AS runner
ARG VERSION=dev
LABEL org.opencontainers.image.title="Keyferry runner" \
      org.opencontainers.image.version=${VERSION} \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=base /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/keyferry-shim /keyferry-runner
COPY --from=build /out/keyferry-runner /keyferry-runner-full
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532
ENTRYPOINT ["/keyferry-runner"]

FROM base
ARG VERSION=dev
LABEL org.opencontainers.image.title=Keyferry \
      org.opencontainers.image.version=${VERSION} \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/ /
# Not at /keyferry, where a wrapped container has its mounts.
COPY --from=build /cli /usr/local/bin/keyferry
# The target "runner" by digest, if it has been pushed. The webhook gives Pods that image in place of this one.
ARG RUNNER_IMAGE
ENV KEYFERRY_BUILT_RUNNER_IMAGE=${RUNNER_IMAGE}
USER 65532
ENTRYPOINT ["/keyferry-server"]
