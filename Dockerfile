# An image with verbsim in /opt/verbsim, and a few programs to try on it. See docs/ci.md.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
# The packages come before the sources, so that changing a source does not install them again.
COPY scripts/install-packages /src/scripts/
RUN /src/scripts/install-packages build
COPY . /src
ARG CMAKE_FLAGS=
RUN make -C /src CMAKE_FLAGS="$CMAKE_FLAGS" && cmake --install /src/build --prefix /opt/verbsim --strip

FROM ${BASE}
RUN apt-get update \
	&& apt-get install --yes --no-install-recommends ibverbs-utils perftest rdmacm-utils \
	&& rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/verbsim /opt/verbsim
ENV PATH=/opt/verbsim/bin:$PATH
ENV PYTHONPATH=/opt/verbsim/share/verbsim/python
CMD ["verbsim", "demo"]
