# The official Spark image has an older Python and no home folder, so this starts from Python's.
FROM python:3.14-slim-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-21-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/minespark
WORKDIR /opt/minespark
RUN pip install --no-cache-dir --constraint constraints.txt '.[graphframes]'

# GraphFrames' Python package has no jars. These are of its version, for to_graphframe().
RUN python tools/graphframes_jars.py

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 1000 spark && install -d -o spark -g spark /data /data/events
USER spark
WORKDIR /data
ENV PATH=/opt/minespark/docker:$PATH SPARK_CONF_DIR=/opt/minespark/docker
