# pyamg has no wheel for Linux on arm64, so the libraries are installed where there is a compiler.
FROM python:3.11-slim AS build

RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN python -m venv /opt/mtbayes
WORKDIR /build
COPY requirements.txt ./
RUN /opt/mtbayes/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY service service
RUN /opt/mtbayes/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim

COPY --from=build /opt/mtbayes /opt/mtbayes
RUN useradd --create-home --uid 10001 mtbayes && install -d -o mtbayes -m 700 /data

USER 10001
WORKDIR /data
ENV PATH=/opt/mtbayes/bin:$PATH MTBAYES_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]

# It refuses to start on this address without MTBAYES_API_KEYS or MTBAYES_ALLOW_PUBLIC_WITHOUT_KEYS=true.
CMD ["mtbayes", "serve", "--host", "0.0.0.0", "--port", "8000"]
