# Crowdweb for a team. Copy .env.example to .env and fill it in, then:
#   docker compose up --detach --build --wait
#   docker compose exec web crowdweb add_user admin --superuser

x-crowdweb: &crowdweb
  build:
    context: .
    args:
      EXTRAS: ${CROWDWEB_EXTRAS:-s3}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]
  environment:
    DATABASE_URL: postgresql://crowdweb:${POSTGRES_PASSWORD:?Set it in .env}@postgres/crowdweb
    REDIS_URL: redis://redis:6379/0
    CROWDWEB_SECRET_KEY: ${CROWDWEB_SECRET_KEY:?Set it in .env}
    CROWDWEB_LOG_LEVEL: ${CROWDWEB_LOG_LEVEL:-info}
    WEB_CONCURRENCY: ${WEB_CONCURRENCY:-2}
    # Passed on where .env sets them.
    CROWDWEB_URL:
    CROWDWEB_KEEP_DAYS:
    CROWDWEB_JOB_LOST_SECONDS:
    CROWDWEB_MAX_UPLOAD_BYTES:
    CROWDWEB_MAX_GROWTH:
    CROWDWEB_MAX_ZIP_FILES:
    CROWDWEB_MAX_CHOICES:
    CROWDWEB_MAX_IMAGE_PIXELS:
    CROWDWEB_MODEL:
    CROWDWEB_S3_BUCKET:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  migrate:
    <<: *crowdweb
    command: crowdweb migrate --no-input
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *crowdweb
    command: gunicorn crowdweb.wsgi --preload --threads 8 --no-control-socket
    ports: ["${CROWDWEB_LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 15s
      start_period: 60s

  # A Celery worker is one process that runs one job at a time. It reconnects by itself and is restarted if it
  # dies, and the sweep requeues its job, so it needs no probe. For more: docker compose up -d --scale bulk=4
  interactive:
    <<: *crowdweb
    command: celery --quiet --app crowdweb.celery worker --queues interactive --pool solo --without-mingle --without-gossip --without-heartbeat
    stop_grace_period: 1m

  bulk:
    <<: *crowdweb
    command: celery --quiet --app crowdweb.celery worker --queues bulk --pool solo --without-mingle --without-gossip --without-heartbeat
    stop_grace_period: 1m

  sweep:
    <<: *crowdweb
    command: crowdweb sweep

  postgres:
    image: postgres:15
    command: postgres -c shared_buffers=512MB -c max_wal_size=4GB -c max_connections=200
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: crowdweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, since the first start briefly runs a server that has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crowdweb]
      interval: 5s
      start_period: 60s

  # It carries only jobs' ids, which the sweep can send again, so it saves nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
