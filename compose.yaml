# docs/server.md explains it. Valkey's port is published on loopback for the nightly update.
services:
  mtaw:
    build: .
    command: [/models/latest, --host, 0.0.0.0, --workers, "2"]
    environment:
      MTAW_API_KEY: ${MTAW_API_KEY:?Set MTAW_API_KEY to a long random text}
      MTAW_EVENTS: redis://:${VALKEY_PASSWORD:?Set VALKEY_PASSWORD to random letters and digits}@valkey
    ports: ["127.0.0.1:8000:8000"]
    # The folder that holds the link `latest`, so that the server sees it move.
    volumes: ["${MTAW_MODELS:-./data/06_models/default}:/models:ro"]
    read_only: true
    tmpfs: [/tmp]
    depends_on: [valkey]
    restart: unless-stopped
    stop_grace_period: 30s

  valkey:
    image: valkey/valkey:9
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD}
      # An event is on the disk before it is acknowledged.
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      # A deleted event is then freed at once, and stays in no snapshot.
      - --stream-node-max-entries
      - "1"
      - --save
      - ""
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["events:/data"]
    restart: unless-stopped

volumes:
  events:
