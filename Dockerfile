# To package a binary that is already built, put it in the context as `skep` and pass
# --build-arg BINARY=prebuilt.
ARG BINARY=compiled
ARG RUNTIME=gcr.io/distroless/cc-debian13:nonroot

FROM rust:1.95-trixie AS compiled
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin skep && cp target/release/skep /skep

FROM scratch AS prebuilt
COPY skep /skep

FROM ${BINARY} AS binary

FROM ${RUNTIME}
COPY --from=binary /skep /usr/local/bin/skep
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/skep"]
