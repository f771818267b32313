{{/* Leaves room for the longest suffix, "-search-headless". */}}
{{- define "dossier.name" -}}
{{- contains "dossier" .Release.Name | ternary .Release.Name (printf "%s-dossier" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "dossier.selector" -}}
app.kubernetes.io/name: dossier
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "dossier.labels" -}}
{{ include "dossier.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* These two take a list: the top context, and a role. */}}
{{- define "dossier.roleSelector" -}}
{{ include "dossier.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "dossier.url" -}}
{{- $top := first . -}}
{{ $top.Values.tls.secretName | empty | ternary "http" "https" }}://{{ include "dossier.name" $top }}-{{ last . }}-headless.{{ $top.Release.Namespace }}.svc:7410
{{- end -}}

{{- define "dossier.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end -}}

{{- define "dossier.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end -}}

{{/* Trusts the certificate's issuer, beside the system's. */}}
{{- define "dossier.trust" -}}
- { name: SSL_CERT_FILE, value: /tls/ca.crt }
- { name: SSL_CERT_DIR, value: /etc/ssl/certs }
{{- end -}}

{{/* Takes a list: the top context, and a role. */}}
{{- define "dossier.env" -}}
{{- $top := first . -}}
{{- $role := last . -}}
{{- $values := $top.Values -}}
{{- $secrets := dict "DOSSIER_TOKEN" "token" "DOSSIER_TOKENS" "tokens" -}}
{{- $publicUrl := $values.publicUrl -}}
{{- if and (not $publicUrl) $values.ingress.enabled -}}
{{- $publicUrl = printf "https://%s/mcp" $values.ingress.host -}}
{{- end -}}
{{- $settings := dict
  "DOSSIER_REPORT_URL" (include "dossier.url" (list $top "report"))
  "DOSSIER_SEARCH_URL" (include "dossier.url" (list $top "search"))
  "DOSSIER_DRAIN_SECONDS" "10"
  "DOSSIER_PUBLIC_URL" $publicUrl
  "DOSSIER_OIDC_ISSUER" $values.oidc.issuer
  "DOSSIER_OIDC_AUDIENCE" $values.oidc.audience
  "OTEL_EXPORTER_OTLP_ENDPOINT" $values.otlpEndpoint -}}
{{- if eq $role "bridge" -}}
{{- $service := printf "%s-bridge" (include "dossier.name" $top) -}}
{{- $qualified := printf "%s.%s" $service $top.Release.Namespace -}}
{{- $hosts := list $service $qualified (print $qualified ".svc") (print $qualified ".svc.cluster.local") -}}
{{- $_ := set $settings "DOSSIER_ALLOWED_HOSTS" (concat $hosts $values.allowedHosts | join ",") -}}
{{- $_ = set $settings "DOSSIER_ALLOWED_ORIGINS" (join "," $values.allowedOrigins) -}}
{{- else -}}
{{- $_ := set $secrets "DOSSIER_DATABASE_URL" "database-url" -}}
{{- end -}}
{{- if and (eq $role "search") $values.qdrant.url -}}
{{- $_ := set $secrets "DOSSIER_QDRANT_API_KEY" "qdrant-api-key" -}}
{{- $_ = set $settings "DOSSIER_QDRANT_URL" $values.qdrant.url -}}
{{- $_ = set $settings "DOSSIER_QDRANT_SHARDS" $values.qdrant.shards -}}
{{- $_ = set $settings "DOSSIER_QDRANT_REPLICAS" $values.qdrant.replicas -}}
{{- end -}}
{{- range $name, $key := $secrets }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef:
      name: {{ $values.secretName }}
      key: {{ $key }}
      optional: {{ has $key (list "tokens" "qdrant-api-key") }}
{{- end }}
{{- range $name, $value := $settings }}
{{- if $value }}
- { name: {{ $name }}, value: {{ quote $value }} }
{{- end }}
{{- end }}
{{- if $values.tls.secretName }}
- { name: DOSSIER_TLS_CERT, value: /tls/tls.crt }
- { name: DOSSIER_TLS_KEY, value: /tls/tls.key }
{{ include "dossier.trust" . }}
{{- end }}
{{- with $values.env }}
{{ toYaml . }}
{{- end }}
{{- end -}}
