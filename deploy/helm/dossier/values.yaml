image:
  # Build it from deploy/Dockerfile, and push it to your registry.
  repository: dossier
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create, with these keys:
#   database-url    postgres://user:password@host/database
#   token           the credential of Dossier's own pods; give it to nobody else
#   tokens          optional: named tokens, each NAME:SCOPE+SCOPE:SECRET, one a line
#   qdrant-api-key  optional
secretName: dossier

qdrant:
  # Its gRPC port, such as http://qdrant:6334. Without it, each search pod holds all vectors.
  url: ""
  # These two apply when the collection is created.
  shards: 1
  replicas: 1

oidc:
  issuer: ""
  # Default: the public URL.
  audience: ""

# Where MCP clients reach the bridge. Default: the Ingress's host, with /mcp.
publicUrl: ""
# Beside the public URL and the bridge's Service.
allowedHosts: []
allowedOrigins: []

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for TLS on every port. The certificate must name
  # the Services, the headless ones included.
  secretName: ""

# A collector's OTLP gRPC port, such as http://collector:4317.
otlpEndpoint: ""
# More variables for every server, as in a container's `env`.
env: []

roles:
  search:
    minReplicas: 2
    maxReplicas: 10
    # For the keyword index, with room to merge.
    scratch: 10Gi
    # Sized for a million passages; docs/deployment.md has others.
    resources:
      requests: { cpu: "1", memory: 2Gi, ephemeral-storage: 4Gi }
      limits: { memory: 4Gi }
  report:
    minReplicas: 2
    maxReplicas: 4
    scratch: 1Gi
    resources:
      requests: { cpu: 200m, memory: 256Mi }
      limits: { memory: 1Gi }
  # These pods serve the viewer too.
  bridge:
    minReplicas: 2
    maxReplicas: 6
    scratch: 100Mi
    resources:
      requests: { cpu: 200m, memory: 128Mi }
      limits: { memory: 1Gi }

autoscaling:
  # Without it, each role has its minReplicas.
  enabled: true
  cpuPercent: 70

podAnnotations: {}
nodeSelector: {}
tolerations: []

networkPolicy:
  enabled: true
  # Who may call the pods. Add your Ingress controller, Prometheus, and gRPC users elsewhere.
  from:
    - podSelector: {}
  # If there are any rules, the pods may reach only these, DNS and each other.
  egress: []

ingress:
  enabled: false
  className: ""
  # For MCP and the viewer.
  host: ""
  annotations: {}
  # For gRPC, if it is to be reached from outside. Most controllers need an annotation for it.
  grpcHost: ""
  grpcAnnotations: {}
  tlsSecretName: ""

# CronJobs that push folders. ../example-values.yaml has one.
pushes: {}
