# The server alone, with no Kedro and no torch. docs/server.md explains it.
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/mtaw
COPY requirements-server.txt constraints.txt ./
RUN /opt/mtaw/bin/pip install --no-cache-dir --requirement requirements-server.txt
COPY pyproject.toml setup.py MANIFEST.in README.md LICENSE ./
COPY conf conf
COPY src src
RUN /opt/mtaw/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/mtaw /opt/mtaw
RUN install --directory --owner 10001 /events
USER 10001
# Without MTAW_EVENTS, the log is events.db in this volume.
WORKDIR /events
VOLUME /events
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["/opt/mtaw/bin/mtaw", "serve"]
CMD ["/models/latest", "--host", "0.0.0.0"]
