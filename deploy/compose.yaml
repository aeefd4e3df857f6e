# PostgreSQL and two loopd nodes, whose steps run in containers beside them.
#
#   docker build -t loopd-agents - <Dockerfile
#   cd deploy
#   echo 'web: 0.0.0.0:8470' >> /srv/loopd/loopd.yaml    # after `loopd -C /srv/loopd init`
#   Put POSTGRES_PASSWORD (letters and digits), LOOPD_WEB_TOKEN and your keys in .env, then:
#   docker compose up -d
name: loopd

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  env_file: .env
  environment:
    LOOPD_DATABASE: postgresql://loopd:${POSTGRES_PASSWORD:?}@postgres/loopd
    LOOPD_WEB_TOKEN: ${LOOPD_WEB_TOKEN:?}
    # On disk: /run is small, and runs no programs.
    TMPDIR: /var/cache/loopd
  command: [-C, "${LOOPD_FOLDER:-/srv/loopd}", serve]
  volumes:
    # The engine mounts checkouts into steps, so each path is the same inside and out.
    - ${LOOPD_FOLDER:-/srv/loopd}:${LOOPD_FOLDER:-/srv/loopd}
    - /var/cache/loopd:/var/cache/loopd
    # This gives the nodes, and not their steps, root on the machine.
    - /var/run/docker.sock:/var/run/docker.sock
  # So that a node can tell that an earlier one has died, and clear up after it.
  pid: host
  uts: host
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: loopd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [data:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, loopd], interval: 2s, retries: 30}
  first:
    <<: *node
    ports: ["127.0.0.1:8470:8470"]
  second:
    <<: *node
    ports: ["127.0.0.1:8471:8470"]

volumes:
  data:
