# Untested: the project's checks run where there is no Docker engine.
# From the repository's root: docker build --file examples/docker/Dockerfile --tag postroom .

FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p postroom-server --features kafka,rabbitmq,sqs

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/target/release/postroom /usr/local/bin/
USER nobody
ENV POSTROOM_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["postroom"]
CMD ["serve"]
