# A fuller installation: Qdrant, single sign-on, an Ingress, and a folder that is pushed hourly.
image:
  repository: registry.example.com/dossier

qdrant:
  url: http://qdrant:6334
  shards: 6
  replicas: 2

oidc:
  issuer: https://login.example.com

otlpEndpoint: http://collector.monitoring:4317

ingress:
  enabled: true
  className: nginx
  host: dossier.example.com
  grpcHost: grpc.dossier.example.com
  grpcAnnotations:
    nginx.ingress.kubernetes.io/backend-protocol: GRPC
  tlsSecretName: dossier-ingress

networkPolicy:
  from:
    - podSelector: {}
    - namespaceSelector:
        matchExpressions:
          - { key: kubernetes.io/metadata.name, operator: In, values: [ingress-nginx, monitoring] }

pushes:
  # The key is the root's name, so ids are docs:handbook/...
  handbook:
    schedule: "17 * * * *"
    # Any volume source. It is mounted read-only.
    volume:
      persistentVolumeClaim: { claimName: handbook, readOnly: true }
    # A Secret whose key `token` is the secret of a named token with the scope ingest.
    tokenSecretName: handbook-pusher
    args: [--exclude, drafts/]
