# One daemon and its Postgres, on this machine's loopback. Put the two secrets in deploy/.env:
#
#   printf 'POSTGRES_PASSWORD=%s\nTOOLGATE_JWT_SECRET=%s\n' "$(openssl rand -hex 16)" "$(openssl rand -hex 32)" > deploy/.env
#   docker compose --file deploy/compose.yaml up --detach
#   docker compose --file deploy/compose.yaml exec toolgate toolgate token --role admin --subject you

name: toolgate

services:
  toolgate:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TOOLGATE_DATABASE_URL: postgres://toolgate@postgres/toolgate
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      TOOLGATE_JWT_SECRET: ${TOOLGATE_JWT_SECRET:?set it in deploy/.env}
      TOOLGATE_PUBLIC_URL: ${TOOLGATE_PUBLIC_URL:-http://127.0.0.1:7341}
    ports: ["127.0.0.1:7341:7341"]
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 20s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: toolgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the first start has a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=toolgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
