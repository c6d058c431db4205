# Untested: the project's checks run where there is no Docker engine.
#
#   export DATABASE_PASSWORD=$(openssl rand -hex 16) SUPERUSER_PASSWORD=$(openssl rand -hex 16)
#   docker compose up --detach
#   docker compose run --rm postroom user add you@example.com --role admin --all-tenants

x-postroom: &postroom
  build:
    context: ../..
    dockerfile: examples/docker/Dockerfile
  environment:
    DATABASE_URL: postgres://shop:${DATABASE_PASSWORD:?choose one}@database/shop

services:
  database:
    image: postgres:18
    environment:
      POSTGRES_PASSWORD: ${SUPERUSER_PASSWORD:?choose one}
    configs:
      - source: login
        target: /docker-entrypoint-initdb.d/login.sql
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username shop
      interval: 2s
      retries: 30

  migrate:
    <<: *postroom
    command: migrate
    depends_on:
      database:
        condition: service_healthy

  postroom:
    <<: *postroom
    command: serve --config /etc/postroom.toml
    configs:
      - source: postroom
        target: /etc/postroom.toml
    ports:
      - 127.0.0.1:8080:8080
    # Longer than the worker's drain limit.
    stop_grace_period: 35s
    depends_on:
      migrate:
        condition: service_completed_successfully

configs:
  login:
    content: |
      create role shop login createrole password '${DATABASE_PASSWORD:?choose one}';
      create database shop owner shop;
  postroom:
    content: |
      [http]
      public_url = "http://127.0.0.1:8080"

volumes:
  data:
