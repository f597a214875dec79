# From the project's root: docker compose --env-file .env -f deploy/compose.yaml up --build
name: hafiz

services:
  server: &server
    build: {context: .., dockerfile: deploy/Dockerfile}
    env_file: ../.env
    environment:
      DATABASE_URL: postgresql://hafiz:${POSTGRES_PASSWORD:?set it in .env}@postgres/hafiz
      REDIS_URL: redis://redis
    ports: ["127.0.0.1:2026:2026"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:2026/ready')"]
      interval: 10s
      start_period: 2m
    restart: unless-stopped
    stop_grace_period: 45s  # Aegra gives runs 30 s to end, then hands them to another process

  # It waits for the first, which creates and upgrades the tables.
  second-server:
    <<: *server
    ports: ["127.0.0.1:2027:2026"]
    depends_on:
      server: {condition: service_healthy}

  postgres:
    image: pgvector/pgvector:pg18
    command: [postgres, -N, "300"]
    environment:
      POSTGRES_USER: hafiz
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, hafiz]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  redis:
    image: redis:8
    command: [redis-server, --save, ""]  # every queued run is also a row in PostgreSQL
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
    restart: unless-stopped

volumes:
  postgres:
