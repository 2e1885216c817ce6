# From the repository's root:
#   docker build -f deploy/Dockerfile -t legato .
#   docker run -p 127.0.0.1:8000:8000 -v legato:/data legato

# The Python on which the pinned versions are tested.
FROM python:3.11-slim AS build
# The compiler builds the CPU kernel and stays out of the final image.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/legato
ENV PATH=/opt/legato/bin:$PATH PIP_NO_CACHE_DIR=1
COPY scripts/constraints.txt /constraints.txt
# Another index for torch alone. PyTorch's index of CPU wheels leaves out gigabytes of CUDA.
ARG TORCH_INDEX=""
RUN pip install --constraint /constraints.txt --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch \
    && pip install --constraint /constraints.txt torch
COPY . /src
# Extras, with commas between them, such as "whisper,tracing".
ARG EXTRAS=""
RUN pip install --constraint /constraints.txt "/src${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
# Triton compiles a launcher at run time. For CUDA: --build-arg PACKAGES="gcc libc6-dev"
ARG PACKAGES=""
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl libgomp1 $PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data legato
COPY --from=build /opt/legato /opt/legato
ENV PATH=/opt/legato/bin:$PATH \
    HF_HOME=/data/huggingface \
    LEGATO_VOICES_DIR=/data/voices \
    LEGATO_HOST=0.0.0.0 \
    LEGATO_LOG_FORMAT=json \
    LEGATO_URL_FILE=/tmp/legato.url
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The server says where it is, since a flag or a config file may set the port and TLS. Its
# certificate is for its public name, and so cannot be checked here. A first start downloads.
HEALTHCHECK --start-period=5m CMD curl --fail --silent --show-error --insecure --noproxy '*' \
    "$(cat "$LEGATO_URL_FILE")/health"
ENTRYPOINT ["legato"]
CMD ["serve"]
