# Serves the model that is mounted at /model.clue. docs/guide/shipping.md has the commands.
FROM python:3.11-slim
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt ./light
USER nobody
EXPOSE 8000
CMD ["clue-tf", "serve", "/model.clue", "--host", "0.0.0.0"]
