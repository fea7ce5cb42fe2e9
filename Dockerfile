FROM python:3.11-slim

WORKDIR /build
COPY requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY service service
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 10001 mtbayes \
    && install -d -o mtbayes -m 700 /data

USER 10001
WORKDIR /data
ENV MTBAYES_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]

# It refuses to start on this address without MTBAYES_API_KEYS or MTBAYES_ALLOW_PUBLIC_WITHOUT_KEYS=true.
CMD ["mtbayes", "serve", "--host", "0.0.0.0", "--port", "8000"]
