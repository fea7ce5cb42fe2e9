# docker compose up                                     one service, with its data in a volume
# docker compose --profile cluster up replica worker    replicas and workers, with Redis and an S3 server
#
# Ports are on loopback only. Set MTBAYES_API_KEYS before you publish them further.

# With no `image`, each service has a tag of its own. Builds that share a tag race for it.
x-image: &image
  build: .
  restart: unless-stopped
  stop_grace_period: 70s

x-access: &access
  MTBAYES_API_KEYS: ${MTBAYES_API_KEYS:-}
  MTBAYES_ALLOW_PUBLIC_WITHOUT_KEYS: "true"
  MTBAYES_ALLOWED_HOSTS: mtbayes,replica

x-bucket-keys: &bucket-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:-mtbayes}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-mtbayes-local}

x-cluster: &cluster
  <<: *image
  profiles: [cluster]
  environment:
    <<: [*access, *bucket-keys]
    MTBAYES_REDIS_URL: redis://redis:6379
    MTBAYES_STORE_URL: s3://mtbayes
    AWS_ENDPOINT_URL: http://s3:8333
  depends_on: &stores
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  mtbayes:
    <<: *image
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: [data:/data]

  # Two services, since the containers of one would race for the ports of a range.
  replica:
    <<: *cluster
    ports: ["127.0.0.1:8001:8000"]
    depends_on:
      <<: *stores
      second-replica: { condition: service_started }

  second-replica:
    <<: *cluster
    ports: ["127.0.0.1:8002:8000"]

  worker:
    <<: *cluster
    command: [mtbayes, worker]
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, python, -c, "import os, redis; redis.from_url(os.environ['MTBAYES_REDIS_URL']).ping()"]

  redis:
    image: redis:7.2-alpine
    profiles: [cluster]
    restart: unless-stopped
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3.ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment: *bucket-keys
    volumes: [s3:/data]
    healthcheck:
      # Makes the bucket, if it is not there yet.
      test: [CMD-SHELL, "echo 's3.bucket.create -name mtbayes' | weed shell -master=127.0.0.1:9333; wget -q -O /dev/null http://127.0.0.1:8888/buckets/mtbayes/ && wget -q -O /dev/null http://127.0.0.1:8333/healthz"]
      interval: 10s
      timeout: 20s
      start_period: 60s

volumes:
  data:
  redis:
  s3:
