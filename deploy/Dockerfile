# syntax=docker/dockerfile:1
# From the top of the repository: docker build -f deploy/Dockerfile -t dossier:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/dossier /usr/local/bin/

FROM debian:bookworm-slim AS model
ARG MODEL=https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9
ADD --checksum=sha256:afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1 \
    $MODEL/onnx/model_quantized.onnx /model/
ADD --checksum=sha256:da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0 \
    $MODEL/tokenizer.json /model/
RUN chmod -R a+rX /model

FROM debian:bookworm-slim
# "pandoc" adds Word output, and "chromium" PDF.
ARG CONVERTERS=""
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates $CONVERTERS \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /data dossier
COPY --from=model /model /opt/dossier/model
COPY --from=build /usr/local/bin/dossier /usr/local/bin/

# Below the volume's top, which the user may not own and so could not make private.
ENV DOSSIER_DATA_DIR=/data/dossier \
    DOSSIER_MODEL=/opt/dossier/model \
    DOSSIER_LOG_FORMAT=json
USER 10001:10001
EXPOSE 7410 7411
ENTRYPOINT ["dossier"]
CMD ["serve", "--grpc-addr", "0.0.0.0:7410", "--http-addr", "0.0.0.0:7411"]
