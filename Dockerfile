ARG BUILD_IMAGE=rust:1.100-slim-bookworm
ARG RUN_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=lookalike-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=lookalike-target,target=/src/target \
    cargo build --release --locked --bin lookalike && install -s target/release/lookalike /usr/local/bin/ && \
    packaging/licences.sh /licences

FROM ${RUN_IMAGE}
# For fetching a model, and for PostgreSQL and S3 over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/bin/lookalike /usr/local/bin/
COPY --from=build /licences /usr/share/doc/lookalike
RUN useradd --uid 10001 --user-group --home-dir /data lookalike && install -d -m 700 -o lookalike -g lookalike /data
USER 10001:10001
WORKDIR /data
# Other machines can reach this address, so the server needs LOOKALIKE_API_KEY or LOOKALIKE_NO_AUTH to start.
ENV LOOKALIKE_LISTEN=0.0.0.0:8080 LOOKALIKE_DATA=/data/library HF_HOME=/data/models
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m CMD ["lookalike", "health"]
ENTRYPOINT ["lookalike"]
