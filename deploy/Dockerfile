# From the repository's root:
#   docker build -f deploy/Dockerfile -t legato .
#   docker run -p 127.0.0.1:8000:8000 -v legato:/data legato

FROM python:3.12-slim AS build
# The compiler builds the CPU kernel and stays out of the final image.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/legato
ENV PATH=/opt/legato/bin:$PATH PIP_NO_CACHE_DIR=1
# Another index for torch alone. PyTorch's index of CPU wheels leaves out gigabytes of CUDA.
ARG TORCH_INDEX=""
RUN pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY . /src
RUN pip install /src

FROM python:3.12-slim
# Triton compiles a launcher at run time. For CUDA: --build-arg PACKAGES="gcc libc6-dev"
ARG PACKAGES=""
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 $PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data legato
COPY --from=build /opt/legato /opt/legato
ENV PATH=/opt/legato/bin:$PATH \
    HF_HOME=/data/huggingface \
    LEGATO_VOICES_DIR=/data/voices \
    LEGATO_HOST=0.0.0.0 \
    LEGATO_LOG_FORMAT=json
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The first start downloads the voice.
HEALTHCHECK --start-period=5m CMD ["python", "-c", \
    "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/health' % os.getenv('LEGATO_PORT', 8000))"]
ENTRYPOINT ["legato"]
CMD ["serve"]
