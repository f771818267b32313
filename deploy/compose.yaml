# A team's Dossier on one machine. docs/deployment.md says what to put in .env.
name: dossier

x-dossier: &dossier
  image: dossier:0.1.0
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-access: &access
  DOSSIER_TOKEN: ${DOSSIER_TOKEN:?set it to a long random secret}
  DOSSIER_TOKENS: ${DOSSIER_TOKENS:-}
  DOSSIER_REPORT_URL: http://report:7410
  DOSSIER_SEARCH_URL: http://search:7410

x-store: &store
  DOSSIER_DATABASE_URL: postgres://dossier:${POSTGRES_PASSWORD:?set it to a long random secret}@postgres/dossier

services:
  bridge:
    <<: *dossier
    command: [serve, --roles, "bridge,viewer", --http-addr, "0.0.0.0:7411"]
    environment:
      <<: *access
      DOSSIER_ALLOWED_HOSTS: ${DOSSIER_ALLOWED_HOSTS:-bridge}
    ports: ["127.0.0.1:7411:7411"]

  report:
    <<: *dossier
    command: [serve, --roles, report, --grpc-addr, "0.0.0.0:7410", --http-addr, "0.0.0.0:7411"]
    environment:
      <<: [*access, *store]
    ports: ["127.0.0.1:7409:7410"]
    depends_on:
      postgres: { condition: service_healthy }

  # Scale it with: docker compose up --scale search=3
  search:
    <<: *dossier
    command: [serve, --roles, search, --grpc-addr, "0.0.0.0:7410", --http-addr, "0.0.0.0:7411"]
    environment:
      <<: [*access, *store]
      DOSSIER_QDRANT_URL: http://qdrant:6334
      DOSSIER_QDRANT_API_KEY: ${QDRANT_API_KEY:?set it to a long random secret}
    # Each replica takes one port of the range.
    ports: ["127.0.0.1:7420-7429:7410"]
    depends_on:
      postgres: { condition: service_healthy }
      qdrant: { condition: service_started }

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: dossier
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, dossier]
      interval: 2s
      retries: 30

  qdrant:
    image: qdrant/qdrant:v1.18.3
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["qdrant:/qdrant/storage"]

volumes:
  postgres:
  qdrant:
