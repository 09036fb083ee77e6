# A team's server on one machine: Postgres, the web server and workers. docs/containers.md explains the settings,
# which go in a file named .env beside this one.
name: opwright

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args: [BASE, TORCH, TORCH_INDEX]

x-service: &service
  image: opwright-web
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  logging: {driver: json-file, options: {max-size: 10m}}

x-database: &database
  # The project's name makes the URL, by which workers know their own containers, differ between installations.
  OPWRIGHT_DATABASE_URL: postgres://opwright@database/opwright?application_name=${COMPOSE_PROJECT_NAME}
  # Apart from the URL, so that it needs no escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}

x-worker: &worker
  <<: *service
  command: [opwright, worker, --executor, emulator]
  group_add: ["${ENGINE_GROUP:?give the number of the group that owns the engine's socket}"]

x-worker-environment: &worker-environment
  <<: *database
  OPWRIGHT_WEB_URL: http://web:8000
  OPWRIGHT_RUNNER_MEMORY_GIB:
  OPWRIGHT_RUNNER_DISK_GIB:
  OPWRIGHT_RUNNER_PROCESSES:
  OPWRIGHT_RUNNER_MINUTES:
  OPWRIGHT_LLM_PROVIDER:
  OPWRIGHT_LLM_URL:
  OPWRIGHT_LLM_MODEL:
  OPWRIGHT_LLM_KEY:
  OPWRIGHT_LLM_TIMEOUT:
  OPWRIGHT_LLM_REPLY_TOKENS:
  OPWRIGHT_LLM_CONTEXT_TOKENS:
  OPWRIGHT_LLM_RUN_TOKENS:

# Runs' containers are started by workers. This only has the image built, and tried.
x-image: &image
  pull_policy: never
  command: ["true"]
  network_mode: none

services:
  database:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    user: postgres
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    environment:
      POSTGRES_USER: opwright
      POSTGRES_PASSWORD: *password
    volumes: [database:/var/lib/postgresql/data]
    ports: ["${DATABASE_ADDRESS:-127.0.0.1:15432}:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=opwright]
      interval: 2s
      retries: 30

  web:
    <<: *service
    build: {<<: *build, target: web}
    command: [opwright, serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *database
      OPWRIGHT_ALLOWED_HOSTS: web,${OPWRIGHT_ALLOWED_HOSTS:-}
      OPWRIGHT_PUBLIC_URL:
      OPWRIGHT_PROXIES:
      OPWRIGHT_TIME_ZONE:
      OPWRIGHT_MAX_UPLOAD_MIB:
      OPWRIGHT_REQUESTS_PER_MINUTE:
    volumes: [web:/data]
    ports: ["${WEB_ADDRESS:-127.0.0.1:8000}:8000"]
    depends_on:
      database: {condition: service_healthy}

  runner-image:
    <<: *image
    image: opwright-runner
    build: {<<: *build, target: runner}

  worker:
    <<: *worker
    environment:
      <<: *worker-environment
      OPWRIGHT_RUNNER_IMAGE: opwright-runner
    volumes:
      - worker:/data
      - &engine ${ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    scale: ${WORKERS:-1}
    depends_on: [web, runner-image]

  ascend-image:
    <<: *image
    profiles: [npu]
    image: opwright-ascend
    build:
      <<: *build
      target: ascend
      args: ["BASE=${CANN_IMAGE:-set-cann-image}", TORCH, TORCH_INDEX]

  npu-worker:
    <<: *worker
    profiles: [npu]
    command: [opwright, worker, --executor, npu]
    environment:
      <<: *worker-environment
      OPWRIGHT_NPU_RUNNER_IMAGE: opwright-ascend
      OPWRIGHT_DEVICES:
      OPWRIGHT_HOST_ROOT: /host
    # It only looks at these, to tell the engine what to give a run. It cannot open a device itself.
    volumes:
      - npu-worker:/data
      - *engine
      - /dev:/host/dev:ro
      - /usr/local/Ascend/driver:/host/usr/local/Ascend/driver:ro
      - /usr/local/dcmi:/host/usr/local/dcmi:ro
      - /usr/local/bin/npu-smi:/host/usr/local/bin/npu-smi:ro
      - /etc/ascend_install.info:/host/etc/ascend_install.info:ro
    depends_on: [web, ascend-image]

volumes:
  database:
  web:
  worker:
  npu-worker:
