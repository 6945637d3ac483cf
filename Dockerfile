ARG BASE=python:3.13-slim

FROM ${BASE} AS base
# numba's cache is keyed by the processor. A fixed one makes it hit on any machine, and "generic" also runs on any.
ARG CPU=generic
ENV NUMBA_CPU_NAME=${CPU} \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/tmp/hcd-kernels \
    PATH=/opt/hcd:${PATH}

FROM base AS build
WORKDIR /src
ARG EXTRAS=avro
COPY . .
RUN python -m venv --without-pip /opt/hcd/venv \
    && python -m pip --python /opt/hcd/venv install --no-cache-dir ".[${EXTRAS}]" \
    && rm -r /opt/hcd/venv/lib/*/site-packages/pyarrow/include /opt/hcd/venv/lib/*/site-packages/pyarrow/*flight* \
    && find /opt/hcd/venv/lib/*/site-packages/numba /opt/hcd/venv/lib/*/site-packages/pyarrow \
        /opt/hcd/venv/lib/*/site-packages/scipy -type d -name tests -prune -exec rm -r {} +
RUN NUMBA_CACHE_DIR=/opt/hcd/kernels /opt/hcd/venv/bin/hcd compile \
    && install -m 755 ops/image/hcd /opt/hcd/hcd \
    && chmod -R a+rX /opt/hcd

FROM base
# The same path as at the build: the cache is keyed by the source's folder too.
COPY --from=build /opt/hcd /opt/hcd
RUN groupadd --gid 10001 hcd \
    && useradd --uid 10001 --gid hcd --no-create-home --home-dir /tmp hcd \
    && install -d -o hcd -g hcd /data
# KubeRay calls `ray` in containers of its own making, and through login shells, which reset PATH.
RUN if [ -e /opt/hcd/venv/bin/ray ]; then ln -s /opt/hcd/venv/bin/ray /usr/local/bin/ray; fi
USER 10001:10001
WORKDIR /data
EXPOSE 9470
ENTRYPOINT ["hcd"]
CMD ["--help"]
