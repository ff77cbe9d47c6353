# A Spark cluster on one machine. It has no authentication, so its ports are bound to loopback.

x-spark: &spark
  build:
    context: .
    dockerfile: docker/Dockerfile
  init: true
  volumes:
    - data:/data

services:
  master:
    <<: *spark
    hostname: master
    command: start master --host master
    ports:
      - 127.0.0.1:8080:8080  # the cluster
      - 127.0.0.1:4040:4040  # the running job
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/master/7077"]
      interval: 2s
      retries: 30

  worker:
    <<: *spark
    command: >-
      start worker spark://master:7077 --work-dir /home/spark/work
      --cores ${WORKER_CORES:-2} --memory ${WORKER_MEMORY:-2g}
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      master:
        condition: service_healthy

  history:
    <<: *spark
    command: start history
    ports:
      - 127.0.0.1:18080:18080
    depends_on:
      - master

volumes:
  data:
