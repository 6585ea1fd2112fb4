# The image of every pod in rayjob.yaml. Build it from the root of the repository:
#   docker build --file docs/cluster/Dockerfile --tag IMAGE .
# torch's wheels bring CUDA with them, so a node needs only its driver.
FROM python:3.11-slim

# KubeRay probes its pods with wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/d2tctl
COPY pyproject.toml constraints.txt README.md ./
COPY orchestrator orchestrator
COPY trainable trainable
COPY studies studies
RUN pip install --no-cache-dir --constraint constraints.txt '.[cluster,cloud]'

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
# Unless this file is in its home, Ray asks the cloud metadata services what it runs on.
RUN echo '{}' >ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
# Where GKE mounts the driver's libraries.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
