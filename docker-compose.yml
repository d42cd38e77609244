# TAILGATE_ADMIN_TOKEN=... POSTGRES_PASSWORD=... docker compose up
services:
  tailgate:
    build: .
    ports:
      - 127.0.0.1:8080:8080
    environment:
      TAILGATE_DATABASE_URL: postgres://tailgate@postgres/tailgate?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      TAILGATE_ADMIN_TOKEN: ${TAILGATE_ADMIN_TOKEN:?set TAILGATE_ADMIN_TOKEN}
      TAILGATE_READ_TOKEN: ${TAILGATE_READ_TOKEN:-}
      TAILGATE_CALL_TOKEN: ${TAILGATE_CALL_TOKEN:-}
    volumes:
      - journal:/var/lib/tailgate
      # The folder with your tailgate.yaml and its prompt files.
      - ${TAILGATE_CONFIG_DIR:-./examples}:/etc/tailgate:ro
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 35s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: tailgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tailgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  journal:
  postgres:
