FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# With `s3,pixels` the image can embed pictures. TORCH is the build of PyTorch: cpu, or one such as cu130.
ARG EXTRAS=s3
ARG TORCH=cpu
RUN python -m venv /opt/crowdweb \
    && pip install --no-cache-dir uv \
    && uv pip install --no-cache --compile-bytecode --python /opt/crowdweb --torch-backend "$TORCH" \
        --constraint requirements.lock ".[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/crowdweb /opt/crowdweb
RUN useradd --uid 10001 --create-home crowdweb && install -d -o crowdweb -g crowdweb -m 700 /data
# gunicorn takes its address from here, and its number of processes from WEB_CONCURRENCY.
# Celery workers scale by count, so each keeps to one core.
ENV PATH=/opt/crowdweb/bin:$PATH \
    CROWDWEB_HOME=/data \
    GUNICORN_CMD_ARGS=--bind=0.0.0.0:8000 \
    HF_HOME=/data/models \
    OPENBLAS_NUM_THREADS=1 \
    PYTHONUNBUFFERED=1
USER crowdweb
WORKDIR /home/crowdweb
VOLUME /data
EXPOSE 8000
# The image alone is a whole installation on SQLite. docker-compose.yml gives each part its own command.
CMD ["crowdweb", "serve", "--host", "0.0.0.0"]
