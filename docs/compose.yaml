# Two servers behind a load balancer, on PostgreSQL and SeaweedFS. See scaling.md.
#   LOOKALIKE_API_KEY=… DATABASE_PASSWORD=… S3_SECRET=… docker compose -f docs/compose.yaml up --build
name: lookalike

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: lookalike
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the bucket}

x-server: &server
  build: ..
  restart: unless-stopped
  environment:
    <<: *s3-credentials
    AWS_ENDPOINT_URL: http://s3:8333
    LOOKALIKE_BLOBS: s3://lookalike/library
    LOOKALIKE_DATABASE_URL: postgres://lookalike@database/lookalike
    PGPASSWORD: ${DATABASE_PASSWORD:?choose a password for the database}
    LOOKALIKE_INDEX: ${LOOKALIKE_INDEX:-memory}
    LOOKALIKE_LISTEN: 0.0.0.0:8080
    LOOKALIKE_API_KEY: ${LOOKALIKE_API_KEY:?choose a key for the API}
  depends_on:
    database: { condition: service_healthy }
    bucket: { condition: service_completed_successfully }

services:
  one: *server
  two: *server

  balancer:
    image: caddy:2
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    configs: [{ source: balancer, target: /etc/caddy/Caddyfile }]

  database:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    shm_size: 2gb
    environment:
      POSTGRES_USER: lookalike
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username lookalike
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -dir=/data -s3 -ip=s3 -ip.bind=0.0.0.0 -master.telemetry=false
    environment: *s3-credentials
    volumes: ["s3:/data"]
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:8333/status
      interval: 2s
      retries: 30

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo s3.bucket.create -name lookalike | weed shell -master=s3:9333 || true"]
    depends_on:
      s3: { condition: service_healthy }

configs:
  balancer:
    content: |
      :8080 {
        reverse_proxy one:8080 two:8080 {
          lb_try_duration 5s
          health_uri /healthz
          health_interval 2s
        }
      }

volumes:
  database:
  s3:
