# To package a binary that is already built, put it in the context as `skep` and pass
# --build-arg BINARY=prebuilt. That adds no certificate authorities to the runtime image.
ARG BINARY=compiled
# With sh, awk and coreutils, for the programs of a run that names no image of its own.
ARG RUNTIME=debian:trixie-slim

FROM rust:1.95-trixie AS compiled
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin skep && \
    install -D target/release/skep /out/usr/local/bin/skep && \
    install -D -m 644 -t /out/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

FROM scratch AS prebuilt
COPY skep /out/usr/local/bin/skep

FROM ${BINARY} AS binary

FROM ${RUNTIME}
COPY --from=binary /out/ /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/skep"]
