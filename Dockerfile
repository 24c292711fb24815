# One image is both the webhook and, through /keyferry-runner, the installer in every wrapped Pod.
# It has the CLI too, for CronJobs. That is not at /keyferry, where a wrapped container has its mounts.
#
# The build stage cross-compiles and the last stage runs nothing, so another
# architecture needs no emulator. The default suits builders that predate BuildKit.
# The mirror is named because buildx would go straight to Docker Hub, which limits pulls.
FROM --platform=${BUILDPLATFORM:-linux/amd64} mirror.gcr.io/library/golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=${TARGETARCH} go build -trimpath -tags grpcnotrace \
    -ldflags="-s -w -X github.com/keyferry/keyferry/internal/version.release=${VERSION}" \
    -o /out/ ./cmd/keyferry-server ./cmd/keyferry-runner ./cmd/keyferry-shim ./cmd/keyferry-lookup ./cmd/keyferry \
    && mv /out/keyferry /cli

FROM gcr.io/distroless/static:nonroot
ARG VERSION=dev
LABEL org.opencontainers.image.title=Keyferry \
      org.opencontainers.image.version=${VERSION} \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/ /
COPY --from=build /cli /usr/local/bin/keyferry
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532
ENTRYPOINT ["/keyferry-server"]
