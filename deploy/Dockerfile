# The self-hosted image. For LangGraph Platform, `langgraph build` writes its own.
FROM python:3.12-slim
ENV HF_HOME=/opt/models
# The project is not installed. It runs from /app, and the memory library from its own folder.
ENV PYTHONPATH=/app/libs/hafiz-memory
WORKDIR /app

RUN apt-get update \
    && apt-get install -y --no-install-recommends tesseract-ocr tesseract-ocr-ara tesseract-ocr-fas \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir uv

COPY pyproject.toml deploy/requirements.txt ./
RUN uv pip install --system --no-cache-dir -r pyproject.toml --extra image -r requirements.txt

COPY store_config store_config
COPY libs/hafiz-memory/hafiz_memory libs/hafiz-memory/hafiz_memory
RUN python -m store_config.encoders && rm -rf /opt/models/hub /opt/models/xet

COPY . .
RUN useradd hafiz && chown -R hafiz /opt/models
USER hafiz
CMD ["python", "-m", "uvicorn", "--factory", "deploy.server:create_app", "--host", "0.0.0.0", "--port", "2026"]
