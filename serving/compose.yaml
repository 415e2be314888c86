# MLflow on PostgreSQL and S3, and a service that follows its registry. docs/deploying.md says how to use this.
name: resight

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-resight: &resight
  <<: *confined
  build: {context: .., dockerfile: serving/Containerfile}
  user: "10001"
  init: true

x-s3-key: &s3-key
  AWS_ACCESS_KEY_ID: resight
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the artifact store}

x-checked: &checked
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 2m

services:
  postgres:
    <<: *confined
    image: postgres:15
    user: postgres
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
    deploy: {resources: {limits: {cpus: "1", memory: 512M}}}

  s3:
    <<: *confined
    image: chrislusf/seaweedfs:4.18
    user: "1000"
    # Only the S3 port asks for a key, so the others are not open to the rest of the network.
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -master.volumeSizeLimitMB=1000, -volume.max=0, -s3, -s3.ip.bind=0.0.0.0]
    environment: *s3-key
    volumes: ["artifacts:/data"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
    deploy: {resources: {limits: {cpus: "1", memory: 1G}}}

  bucket:
    <<: *resight
    restart: on-failure
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.resource("s3", endpoint_url="http://s3:8333")
        if s3.Bucket("mlflow") not in s3.buckets.all():
            s3.create_bucket(Bucket="mlflow")
    environment: *s3-key
    depends_on:
      s3: {condition: service_healthy}
    deploy: {resources: {limits: {cpus: "1", memory: 256M}}}

  mlflow:
    <<: *resight
    command:
      - mlflow
      - server
      - --backend-store-uri=postgresql+psycopg://mlflow@postgres/mlflow
      - --artifacts-destination=s3://mlflow
      - --host=0.0.0.0
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --workers=2
    environment:
      <<: *s3-key
      PGPASSWORD: ${POSTGRES_PASSWORD}
      MLFLOW_S3_ENDPOINT_URL: http://s3:8333
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD: "false"
    ports: ["127.0.0.1:5000:5000"]  # MLflow asks for no password, so only this machine may reach it
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"]
    deploy: {resources: {limits: {cpus: "1", memory: 2G}}}

  service:
    <<: *resight
    command: [resight, serve, --follow, --model, "${MODEL:?give the name of a registered model}", --host, 0.0.0.0]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RESIGHT_API_KEY: ${RESIGHT_API_KEY:?choose a key for the service}
      RESIGHT_TRUST: ${RESIGHT_TRUST:-}
      RESIGHT_WORKERS: "2"
      RESIGHT_LOG: state/verdicts.jsonl
      RESIGHT_FEEDBACK: ${KEEP_FEEDBACK:+state/feedback}
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["state:/home/resight/state", "cache:/home/resight/.cache"]
    stop_grace_period: 1m
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:3000/readyz')"]
    deploy: {resources: {limits: {cpus: "2", memory: 4G}}}  # while it changes models, it has twice the workers

  # For `docker compose run --rm tools resight ...`, with your photos in `data`.
  tools:
    <<: *resight
    profiles: [tools]
    restart: "no"
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RESIGHT_API_KEY: ${RESIGHT_API_KEY}
    volumes: ["state:/home/resight/state", "cache:/home/resight/.cache", "${DATA:-.}:/home/resight/data:ro"]
    depends_on:
      mlflow: {condition: service_healthy}
    deploy: {resources: {limits: {cpus: "2", memory: 6G}}}

volumes:
  database:
  artifacts:
  state:
  cache:
