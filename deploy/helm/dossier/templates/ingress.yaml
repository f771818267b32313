{{- define "dossier.route" -}}
- path: {{ index . 1 }}
  pathType: Prefix
  backend:
    service: { name: {{ include "dossier.name" (first .) }}-{{ index . 2 }}, port: { name: {{ last . }} } }
{{- end -}}

{{- $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
{{- range $kind, $host := dict "mcp" (required "ingress.host is needed" $ingress.host) "grpc" $ingress.grpcHost }}
{{- if $host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "dossier.name" $ }}-{{ $kind }}
  labels: {{- include "dossier.labels" $ | nindent 4 }}
  annotations: {{ eq $kind "mcp" | ternary $ingress.annotations $ingress.grpcAnnotations | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - { hosts: [{{ quote $host }}], secretName: {{ . }} }
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- if eq $kind "mcp" }}
          {{- include "dossier.route" (list $ "/" "bridge" "http") | nindent 10 }}
          {{- else }}
          {{- include "dossier.route" (list $ "/dossier.report.v1.ReportService" "report" "grpc") | nindent 10 }}
          {{- include "dossier.route" (list $ "/" "search" "grpc") | nindent 10 }}
          {{- end }}
{{- end }}
{{- end }}
{{- end }}
