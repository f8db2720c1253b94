# A scheduler, workers and an S3 store on one host. docs/cluster.md has the steps.
name: signal-sweep

x-sweep: &sweep
  image: signal-sweep:0.1.0
  restart: always # a worker whose scheduler dies exits with status 0
  user: "${SWEEP_USER:?set it to the output of id -u, so that the key can be read}"
  volumes:
    - "${SWEEP_TLS:?set it to the full path of the folder made by sweep certificates}:/tls:ro"

x-keys: &keys
  AWS_ACCESS_KEY_ID: "${AWS_ACCESS_KEY_ID:?choose the access key of the store}"
  AWS_SECRET_ACCESS_KEY: "${AWS_SECRET_ACCESS_KEY:?choose the secret key of the store}"

services:
  scheduler:
    <<: *sweep
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [scheduler, --host, 0.0.0.0]
    ports: ["127.0.0.1:8786:8786"]

  worker:
    <<: *sweep
    command: [worker, "tls://scheduler:8786"]
    depends_on: [scheduler, store]
    environment:
      <<: *keys
      AWS_ENDPOINT_URL: http://store:8333

  store:
    image: chrislusf/seaweedfs:4.18
    restart: always
    command: [server, -dir=/data, -s3]
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["cubes:/data"]

volumes:
  cubes:
