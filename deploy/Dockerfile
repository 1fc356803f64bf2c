# From the repository's root: docker build -f deploy/Dockerfile -t orientstream .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin orientstream --target-dir /target

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3t64 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /target/release/orientstream /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["orientstream"]
