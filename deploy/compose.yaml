# From the repository's root:
#   LEGATO_API_KEY=... docker compose -f deploy/compose.yaml up --detach

name: legato

services:
  legato:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-}
        PACKAGES: ${PACKAGES:-}
        TORCH_INDEX: ${TORCH_INDEX:-}
    environment:
      LEGATO_API_KEY: ${LEGATO_API_KEY:?set it to a long random key, since other machines can reach the port}
      # These are passed on if they are set.
      LEGATO_MODEL:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    ports:
      - "8000:8000"
    volumes:
      - data:/data
    # It reaps what the server's child processes leave behind.
    init: true
    restart: unless-stopped
    # Longer than --grace-seconds, so that calls under way can finish.
    stop_grace_period: 30s
    # For an NVIDIA card, build with PACKAGES="gcc libc6-dev" and add:
    # gpus: all

volumes:
  data:
